-- Drives wrk from a plan: wrk -t1 -s load.lua URL -- PLAN.lua
--
-- The plan returns a table. `first` is a request {method, path, body, expect}, in which @N@ becomes a
-- number that no other request has, and @ID@ a line of the file `ids`. A reply must be 2xx and hold
-- `expect`. The requests in `after` follow each reply in which `capture` matches, with @ID@ as what
-- it captured; a unit of work is then done at the last of them. With `stop`, the lines are taken in
-- order and wrk ends after that many units.

local plan
local ids = {}
local pending = {}
local number = 0
units, faults, first_fault = 0, 0, ""

-- Cuts a template at its holes once, so that filling it in is one concatenation.
local function compile(step)
    local sample = {["@N@"] = ("0"):rep(15), ["@ID@"] = ("0"):rep(plan.id_size)}
    local headers = {Authorization = "Bearer " .. plan.token, ["Content-Type"] = plan.media_type}
    local text = wrk.format(step.method, step.path, headers, step.body)
    if step.body then
        local size = #step.body:gsub("@%u+@", sample)
        text = text:gsub("Content%-Length: %d+", "Content-Length: " .. size, 1)
    end
    local parts, holes = {}, {}
    for before, hole in (text .. "@END@"):gmatch("(.-)(@%u+@)") do
        parts[#parts + 1] = before
        parts[#parts + 1] = ""
        holes[#parts] = hole ~= "@END@" and hole or nil
    end
    return function(id)
        local digits = ("%015d"):format(plan.base + number)
        for place, hole in pairs(holes) do
            parts[place] = hole == "@N@" and digits or id
        end
        return table.concat(parts)
    end
end

function init(args)
    plan = dofile(args[1])
    for line in io.lines(plan.ids) do
        ids[#ids + 1] = line
    end
    plan.first.fill = compile(plan.first)
    for _, step in ipairs(plan.after) do
        step.fill = compile(step)
    end
    math.randomseed(plan.base % 2 ^ 31)
end

function request()
    number = number + 1
    local id = ids[plan.stop and number % #ids + 1 or math.random(#ids)]
    return table.remove(pending) or plan.first.fill(id)
end

-- The end comes first, as going through a long list would cost wrk more than it costs the server.
local function holds(body, text)
    return body:find(text, -100, true) or body:find(text, 1, true)
end

function response(status, _, body)
    local captured = plan.capture and body:match(plan.capture)
    if status >= 300 or not (plan.capture or holds(body, plan.first.expect)) then
        faults = faults + 1
        first_fault = faults == 1 and status .. " " .. body:sub(1, 300) or first_fault
    elseif captured then
        for _, step in ipairs(plan.after) do
            pending[#pending + 1] = step.fill(captured)
        end
    else
        units = units + 1 / math.max(1, #plan.after)
    end
    if plan.stop and units + faults >= plan.stop then
        print(("result %d %d 0 0 %s"):format(units, faults, first_fault))
        os.exit(0)
    end
end

local thread
function setup(only)
    thread = only
end

function done(summary, latency)
    print(("result %d %d %d %d %s"):format(thread:get("units"),
        thread:get("faults") + summary.errors.timeout, latency:percentile(50),
        latency:percentile(99), thread:get("first_fault")))
end

// Where a result came from: what its attempt recorded, and how the code of two attempts differs.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { flatten } from "../lib/fields.js";
import { count, plural, shortId } from "../lib/format.js";
import {
  badge,
  card,
  command,
  factTable,
  fieldTable,
  nothing,
  row,
  table,
  uriText,
} from "./parts.js";

const MOST_PATCH_LINES = 2000;
const LISTS = {
  files: "Files",
  packages: "Packages",
  variables: "Variables",
  machine: "Machine",
  job: "Slurm job",
  corpus: "Corpus config",
};

/** The claim that made a checkpoint. For another node, its newest finished one, or else its newest. */
async function claimOf(node) {
  if (node.kind === "checkpoint") return (await get(`checkpoints/${node.id}`)).claim;
  if (node.kind === "corpus") return null;
  const { items } = await get("claims", { node: node.id, order: "newest", limit: 100 });
  const isDone = (claim) => ["finished", "stopped_early"].includes(claim.outcome);
  return (items.find(isDone) ?? items[0])?.id;
}

/** `{claim, parts}`, or null if nothing was recorded. */
async function provenanceOf(node) {
  const claim = await claimOf(node);
  const parts = claim && (await get(`claims/${claim}/provenance`));
  return parts && Object.keys(parts).length ? { claim, parts } : null;
}

const shellWord = (word) =>
  /^[\w@%+=:./{}-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

const commitText = (git) =>
  git &&
  h(
    "span.facts",
    h("code", { title: git.commit }, git.commit.slice(0, 12)),
    git.branch && h("span.muted", `on ${git.branch}`),
    git.dirty && badge("uncommitted changes", "warn"),
  );

const folded = (title, note, content) =>
  h("details.folded", h("summary", title, " ", h("span.muted", note)), content);

function patchText(title, patch) {
  const lines = patch.trimEnd().split("\n");
  const tone = (line) =>
    /^(\+\+\+|---) /.test(line) ? "" : { "+": ".good", "-": ".bad" }[line[0]];
  const shown = lines.slice(0, MOST_PATCH_LINES).map((line) => h(`span${tone(line) ?? ""}`, line));
  const rest = lines.length - shown.length;
  return folded(title, plural(lines.length, "line"), [
    h("pre.patch", shown),
    rest > 0 && nothing(`and ${count(rest)} more`),
  ]);
}

export async function provenanceCard(node) {
  const found = await provenanceOf(node);
  if (!found) return null;
  const { git, launch, changes, patch, data, trackers, machine } = found.parts;
  const tracker = ({ name, id, url }) => [name ?? "Tracker", url ? uriText(url) : id];
  const list = ([name, title]) => {
    const fields = flatten(found.parts[name] ?? {});
    return name in found.parts && folded(title, count(fields.size), fieldTable(fields));
  };
  const content = [
    factTable([
      ["Commit", commitText(git)],
      ["Repository", git?.remote && uriText(git.remote)],
      ["Changes", changes?.path && uriText(changes.path)],
      ["Command", launch && h("code", launch.command.map(shellWord).join(" "))],
      ["Directory", launch && uriText(launch.directory)],
      ["Host", machine?.host],
      ["GPUs", machine?.gpus],
      ...Object.values(data ?? {}).map((path) => ["Data", uriText(path)]),
      ...(trackers ?? []).map(tracker),
    ]),
    patch && patchText("Uncommitted changes", patch),
    Object.entries(LISTS).map(list),
    launch && h("footer", command(`expid reproduce ${found.claim.slice(0, 12)} again`)),
  ];
  return card("Provenance", content, h("span.muted", `of attempt ${shortId(found.claim)}`));
}

/** The service holds digests and perhaps patches, but no commits, so `expid diff` has the rest. */
export async function codeCard(pair) {
  const records = await Promise.all(pair.map(provenanceOf));
  if (!records.every((record) => record?.parts.files)) return null;
  const [from, to] = records.map((record) => record.parts);
  const [before, after] = [from, to].map((parts) => new Map(Object.entries(parts.files)));
  const changed = [...new Set([...before.keys(), ...after.keys()])]
    .filter((name) => before.get(name) !== after.get(name))
    .sort();
  if (!changed.length) return null;
  const how = (name) => (!before.has(name) ? "added" : !after.has(name) ? "removed" : "changed");
  return card(
    "Code",
    [
      factTable([
        ["First commit", commitText(from.git)],
        ["Second commit", commitText(to.git)],
      ]),
      table(null, changed, (name) => row(h("code", name), badge(how(name)))),
      from.patch && patchText("Uncommitted changes of the first", from.patch),
      to.patch && patchText("Uncommitted changes of the second", to.patch),
      h(
        "footer",
        h("p.muted", "In a checkout, this shows every changed line:"),
        command(`expid diff ${pair.map((node) => node.id.slice(0, 12)).join(" ")}`),
      ),
    ],
    h("span.muted", plural(changed.length, "file")),
  );
}

// Configs as flat fields, and the fields that tell configs apart.

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const keysOf = (pointer) =>
  pointer
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));

/** A Map from JSON Pointer to value. An array is one value. */
export function flatten(config, prefix = "", fields = new Map()) {
  for (const [key, value] of Object.entries(config)) {
    const pointer = `${prefix}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
    if (isObject(value) && Object.keys(value).length) flatten(value, pointer, fields);
    else fields.set(pointer, value);
  }
  return fields;
}

export const dotted = (pointer) =>
  keysOf(pointer)
    .map((key) => key || '""')
    .join(".");

/** A short name for each pointer: its last key, or its whole dotted path if that key is
 * ambiguous. */
export function shortNames(pointers) {
  const lasts = pointers.map((pointer) => keysOf(pointer).at(-1));
  const sharers = Map.groupBy(lasts, (last) => last);
  const isAmbiguous = (last) => !last || sharers.get(last).length > 1;
  return lasts.map((last, i) => (isAmbiguous(last) ? dotted(pointers[i]) : last));
}

/** Quotes only a string that could be taken for something else, as "5" for 5. */
export function valueText(value) {
  const isPlain =
    typeof value === "string" && /^(?!true$|false$|null$)[\p{L}/][^\p{C}]*(?<!\s)$/u.test(value);
  return isPlain ? value : JSON.stringify(value);
}

/** The search condition for a field having a value. */
export function condition(pointer, value) {
  const isPlain =
    /^(\/[\w-]+)+$/.test(pointer) && !/^\/(corpus|budget|metrics|epoch|step)(\/|$)/.test(pointer);
  // A text that holds an operator would be read as two conditions.
  const text = /[=<>]/.test(valueText(value)) ? JSON.stringify(value) : valueText(value);
  return `${isPlain ? dotted(pointer) : pointer}=${text}`;
}

/** The pointers at which the flattened configs differ. Those present in the most configs come
 * first. */
export function differing(configs) {
  const seen = new Map();
  for (const config of configs) {
    for (const [pointer, value] of config) {
      const text = JSON.stringify(value);
      const field = seen.get(pointer) ?? { pointer, text, holders: 0, varies: false };
      field.holders++;
      field.varies ||= text !== field.text;
      seen.set(pointer, field);
    }
  }
  return [...seen.values()]
    .filter((field) => field.varies || field.holders < configs.length)
    .sort((a, b) => b.holders - a.holders)
    .map((field) => field.pointer);
}

/** A node's config as flat fields, with its defaults if it was fetched with them. */
export const fieldsOf = (node) => flatten(node.with_defaults ?? node.config);

/** The pointers of the `columns` of GET /v1/fields that vary, but not within these configs. */
export function differingElsewhere(configs, columns) {
  const known = [...new Set(configs.flatMap((config) => [...config.keys()]))];
  const byName = new Map(known.map((pointer) => [keysOf(pointer).join("."), pointer]));
  // Here an array is one value, while the service may name a field inside it.
  function pointerOf({ name }) {
    const keys = name.split(".");
    const prefixes = keys.map((key, i) => keys.slice(0, i + 1).join("."));
    return byName.get(prefixes.findLast((prefix) => byName.has(prefix))) ?? `/${keys.join("/")}`;
  }
  const isOwn = ({ name, role, varies }) =>
    role === "field" &&
    varies &&
    !/^(corpus\.|budget\.(epochs|steps)$|(profile|epoch|step)$)/.test(name);
  const here = new Set(differing(configs));
  return [...new Set(columns.filter(isOwn).map(pointerOf))].filter((pointer) => !here.has(pointer));
}

/** Up to three pointers that tell the most configs apart. */
export function distinguishing(configs) {
  const candidates = differing(configs).slice(0, 50);
  const chosen = [];
  let marks = configs.map(() => "");
  while (chosen.length < 3) {
    let best = { marks, groups: new Set(marks).size };
    for (const pointer of candidates) {
      const refined = configs.map(
        (config, i) => `${marks[i]} ${JSON.stringify(config.get(pointer))}`,
      );
      const groups = new Set(refined).size;
      if (groups > best.groups) best = { pointer, marks: refined, groups };
    }
    if (!best.pointer) break;
    chosen.push(best.pointer);
    marks = best.marks;
  }
  return chosen.sort();
}

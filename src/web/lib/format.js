// Numbers, times and budgets as text.

const formatter = (options) => new Intl.NumberFormat("en", options).format;

export const count = formatter({ maximumFractionDigits: 3 });
export const compact = formatter({ notation: "compact", maximumFractionDigits: 1 });
export const percent = formatter({ style: "percent" });
export const shortId = (id) => id.slice(0, 8);
export const shortDigest = (text) => text.replace(/([0-9a-f]{8})[0-9a-f]{24,}/, "$1");
export const hasDigest = (value) => typeof value === "string" && shortDigest(value) !== value;
export const sentence = (text) =>
  text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));

export function plural(amount, noun) {
  return `${count(amount)} ${amount === 1 ? noun : `${noun}s`.replace(/corpuss$/, "corpora")}`;
}

/** A number with its sign, separators and exponent, as in "-1.5e-05" or "1,000". */
const NUMBER = /((?<![\w.])-?\d[\d.,]{0,24}(?:e[-+]?\d{1,3})?(?![\w.]))/;

/** The pieces of a text, of which every second one is a number. */
export const splitAtNumbers = (text) => text.split(NUMBER);

/** Never cuts inside a number, since its first digits would read as another number. */
export function clip(text, most) {
  if (text.length <= most) return text;
  let end = most - 1;
  for (const { index, 0: number } of text.slice(0, most + 32).matchAll(new RegExp(NUMBER, "g")))
    if (index > 0 && index < end && end < index + number.length) end = index;
  return `${text.slice(0, end).toWellFormed()}…`;
}

/** A metric, which may be the string "NaN" or "Infinity". */
export const measure = (value) =>
  typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(5)) : value;

/** Rounds a long fraction, such as a random search draws, to three significant digits. */
export function rounded(value) {
  if (Number.isInteger(value) || String(value).length <= 9) return String(value);
  const near = Number(value.toPrecision(3));
  return Math.abs(near) < 0.001 ? near.toExponential() : String(near);
}

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 6);
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB", "EB"][power]}`;
}

export function duration(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  const units = { d: 86400, h: 3600, min: 60, s: 1 };
  const unit = Object.keys(units).find((name) => seconds >= units[name]) ?? "s";
  return `${Math.floor(seconds / units[unit])} ${unit}`;
}

export function ago(time) {
  const elapsed = Date.now() - new Date(time);
  return elapsed < 60_000 ? "just now" : `${duration(elapsed)} ago`;
}

/** "epoch" or "step": the member of a checkpoint that a budget counts. Undefined for no budget. */
export const unitOf = (budget) => ["epoch", "step"].find((unit) => `${unit}s` in budget);
export const amountOf = (budget) => budget.epochs ?? budget.steps;
export const budgetText = (budget) =>
  unitOf(budget) ? plural(amountOf(budget), unitOf(budget)) : "no budget";

export function positionText(checkpoint) {
  const unit = ["epoch", "step"].find((name) => typeof checkpoint[name] === "number");
  return unit ? `${unit} ${count(checkpoint[unit])}` : "the end";
}

/** A checkpoint within its run: "epoch 8 of 10", or "epoch 8 of 5,000 steps". */
export function progressText(checkpoint) {
  const [position, { budget }] = [positionText(checkpoint), checkpoint];
  if (!unitOf(budget)) return position;
  return `${position} of ${position.startsWith(unitOf(budget)) ? count(amountOf(budget)) : budgetText(budget)}`;
}

const BASES = {
  config: "the config is the whole recipe, and its schedule is the same up to there",
  profile: "the profile's rules say that the schedule is the same up to there",
  code: "expid has checked that the program does not use the budget",
  declared: "its launcher declared that the program does not use the budget",
};

/** Why a checkpoint may serve another budget than its own. */
export const basisText = (basis) => (Object.hasOwn(BASES, basis) ? BASES[basis] : basis);

// Parts of a view that follow the change feed, and the lamp that says whether they are current.
import { currentVisit, get } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { isInUse, pause, until, untilFree } from "../lib/patience.js";
import { load } from "./parts.js";

const WAIT_SECONDS = 5;
const OVERDUE_MS = 10_000; // a frozen service keeps its connections open, and only falls silent
const STALE_MS = 30_000; // a claim expires without an event

class Feed {
  /** Rises whenever something may have changed. */
  version = 0;
  lamp = h("span.lamp", { role: "status" }, "Live");
  #troubles = new Map();
  #cursor;
  #staleAt;

  constructor(signal) {
    this.signal = signal;
    this.begun = this.#poll();
    this.begun.then(() => this.#follow());
  }

  /** Says why `source`, the feed or a part, is not current; or, with no `trouble`, that it is. */
  report(source, trouble) {
    this.#troubles.set(source, trouble);
    const all = [...this.#troubles.values()];
    const text = ["Reconnecting", "Paused"].find((each) => all.includes(each)) ?? "Live";
    this.lamp.classList.toggle("off", text !== "Live");
    if (this.lamp.textContent !== text) this.lamp.textContent = text;
  }

  #events(query) {
    const signal = AbortSignal.any([this.signal, AbortSignal.timeout(OVERDUE_MS)]);
    return get("events", { ...query, limit: 1 }, signal);
  }

  async #poll() {
    try {
      if (this.#cursor !== undefined) {
        const { items } = await this.#events({ cursor: this.#cursor, wait: WAIT_SECONDS });
        if (!items.length && Date.now() < this.#staleAt) return;
      }
      this.#cursor = (await this.#events({ order: "newest" })).cursor;
      this.#staleAt = Date.now() + STALE_MS;
      this.version++;
      this.report(this);
    } catch {
      this.#cursor = undefined;
      this.report(this, "Reconnecting");
    }
  }

  async #follow() {
    while (!this.signal.aborted) {
      await pause(1000);
      // A browser has only six connections to a server, so hidden tabs must not hold them.
      if (!document.hidden) await this.#poll();
    }
  }
}

let latestFeed;

function currentFeed() {
  if (latestFeed?.signal !== currentVisit()) latestFeed = new Feed(currentVisit());
  return latestFeed;
}

/** After a failure, what is shown stays, and the feed's next version brings another try. */
async function renew(element, make, feed) {
  try {
    const content = await make();
    feed.report(element, isInUse(element) && "Paused");
    await untilFree(element);
    fill(element, content);
    feed.report(element);
  } catch (error) {
    if (error.status === undefined && error.name !== "AbortError") reportError(error);
    feed.report(element, "Reconnecting");
  }
}

async function keepCurrent(element, make, feed) {
  let shown;
  // The feed's position is taken before the first reading, so that no change falls between them.
  await load(element, async () => {
    await feed.begun;
    shown = feed.version;
    return make();
  });
  for (;;) {
    await until(() => feed.signal.aborted || (element.isConnected && feed.version !== shown));
    if (feed.signal.aborted) return;
    shown = feed.version;
    await renew(element, make, feed);
  }
}

/** Like `lazy`, but calls `make` again after each change, for as long as the view is shown. */
export function live(make) {
  const element = h("div");
  keepCurrent(element, make, currentFeed());
  return element;
}

export const lamp = () => currentFeed().lamp;

// Waiting, above all for the user. What the page changes unasked waits for `untilFree`, because
// replacing an element loses a click that has begun on it, its tip, and its selected text.

const TITLE_MS = 10_000; // a pointer that has rested for longer has been left there

let isPressed = false;
let lastMove = -Infinity;

for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"])
  addEventListener(
    type,
    (event) => {
      isPressed = event.buttons > 0;
      lastMove = performance.now();
    },
    { capture: true },
  );
addEventListener("blur", () => (isPressed = false));

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Always pauses once, so that the click which follows a release is delivered first. */
export async function until(isDue) {
  do await pause(50);
  while (!isDue());
}

/** A press anywhere counts, since a change of this element's height moves whatever is below it. */
export function isInUse(element) {
  const selection = getSelection();
  const isPointing = performance.now() - lastMove < TITLE_MS;
  return Boolean(
    isPressed ||
    (!selection.isCollapsed && selection.getRangeAt(0).intersectsNode(element)) ||
    element.querySelector(".tip:not([hidden]), :is(input:not([type]), select, textarea):focus") ||
    (isPointing && element.querySelector(":is(a, button, [title]):hover")),
  );
}

export const untilFree = (element) => until(() => !element.isConnected || !isInUse(element));

// A window on a plane, which pans and zooms by mouse, touch and keyboard.
import { h } from "../lib/dom.js";

const ZOOM = { least: 0.15, most: 2 };
const MARGIN = 36;
const KEY_PANS = {
  ArrowLeft: [80, 0],
  ArrowRight: [-80, 0],
  ArrowUp: [0, 80],
  ArrowDown: [0, -80],
};
const KEY_ZOOMS = { "+": 1.25, "=": 1.25, "-": 0.8 };

export class Viewport {
  x = 0;
  y = 0;
  zoom = 1;
  #pointers = new Map();
  #camera;

  /** `camera` is an object in which the position and the zoom are noted, and from which they are taken. */
  constructor(label, camera) {
    this.plane = h("div.plane");
    const release = (event) => this.#pointers.delete(event.pointerId);
    const listeners = {
      onpointerdown: (event) => this.#press(event),
      onpointermove: (event) => this.#drag(event),
      onlostpointercapture: release,
      onwheel: (event) => this.#wheel(event),
      onkeydown: (event) => this.#key(event),
      onfocusin: (event) =>
        event.target.matches(".plane :focus-visible") && this.reveal(event.target),
    };
    this.element = h(
      "div.viewport",
      { tabindex: 0, role: "group", "aria-label": label, ...listeners },
      this.plane,
    );
    this.#camera = camera;
    if (camera.zoom) Object.assign(this, camera).pan(0, 0);
  }

  pan(right, down) {
    this.x += right;
    this.y += down;
    Object.assign(this.#camera, { x: this.x, y: this.y, zoom: this.zoom });
    this.plane.style.transform = `translate(${Math.round(this.x)}px, ${Math.round(this.y)}px) scale(${this.zoom})`;
    this.element.style.backgroundPosition = `${this.x}px ${this.y}px`;
  }

  /** Zooms about a point of the screen, by default the middle. */
  magnify(factor, about) {
    const frame = this.element.getBoundingClientRect();
    const [x, y] = about
      ? [about.clientX - frame.x, about.clientY - frame.y]
      : [frame.width / 2, frame.height / 2];
    const change = Math.min(Math.max(this.zoom * factor, ZOOM.least), ZOOM.most) / this.zoom;
    this.zoom *= change;
    this.pan((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  /** Shows all of `size`; or, if that needs a zoom below `least`, as much as fits around `centre`. */
  fit(size, least = ZOOM.least, centre = { x: 0, y: 0 }) {
    const { clientWidth: width, clientHeight: height } = this.element;
    this.zoom = Math.max(
      least,
      Math.min(1, (width - 2 * MARGIN) / size.width, (height - 2 * MARGIN) / size.height),
    );
    const offset = (room, extent, middle) => {
      const spare = room - extent * this.zoom;
      return spare >= 2 * MARGIN
        ? spare / 2
        : Math.min(MARGIN, Math.max(spare - MARGIN, room / 2 - middle * this.zoom));
    };
    this.pan(
      offset(width, size.width, centre.x) - this.x,
      offset(height, size.height, centre.y) - this.y,
    );
  }

  /** Pans just enough to bring an element of the plane into sight. */
  reveal(target) {
    const [frame, box] = [this.element, target].map((element) => element.getBoundingClientRect());
    const shift = (low, high) =>
      Math.max(0, frame[low] + 12 - box[low]) || Math.min(0, frame[high] - 12 - box[high]);
    this.pan(shift("left", "right"), shift("top", "bottom"));
  }

  #press(event) {
    if (event.button || (event.pointerType === "mouse" && event.target.closest("button"))) return;
    // Capture on the target and not on the viewport, so that a touch without movement still clicks
    // a box.
    event.target.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, event);
  }

  #drag(event) {
    const last = this.#pointers.get(event.pointerId);
    if (!last) return;
    this.#pointers.set(event.pointerId, event);
    const other = [...this.#pointers.values()].find((pointer) => pointer !== event);
    const reach = (pointer) =>
      Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
    if (other) this.magnify(reach(event) / reach(last), other);
    else this.pan(event.clientX - last.clientX, event.clientY - last.clientY);
  }

  #wheel(event) {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey)
      this.magnify(Math.exp(-Math.max(-30, Math.min(event.deltaY, 30)) / 120), event);
    else this.pan(-event.deltaX, -event.deltaY);
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in KEY_PANS) this.pan(...KEY_PANS[event.key]);
    else if (event.key in KEY_ZOOMS) this.magnify(KEY_ZOOMS[event.key]);
    else return;
    event.preventDefault();
  }
}

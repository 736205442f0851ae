// A double tap is one action, even if the first tap has put another button under the finger.
const DOUBLE_TAP_MS = 500;
const NEAR_PX = 16;

export function ignoreDoubleTaps(...regions) {
  let last = null;

  function tapped(event) {
    const button = event.target.closest("button");
    if (!button) return;
    const { timeStamp: at, clientX: x, clientY: y, detail: byPointer } = event;
    // Or the key with which a participant answers a prompt would press it again.
    if (byPointer && button.closest('[data-view="study"]')) button.blur();
    const near = last && byPointer && Math.hypot(x - last.x, y - last.y) < NEAR_PX;
    if (last && at - last.at < DOUBLE_TAP_MS && (near || button === last.button)) {
      event.preventDefault();
      event.stopPropagation();
    } else last = { at, x, y, button };
  }

  for (const region of regions) {
    region.addEventListener("click", tapped, { capture: true });
    region.addEventListener("input", () => (last = null));
    region.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  }
}

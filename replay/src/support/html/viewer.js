// Zooms and overlays the two `[data-side]` pictures of a `[data-compare]` element, in the dialog of viewer.html.
(() => {
  const MIN_ZOOM = 0.05;
  const MAX_ZOOM = 16;
  const ZOOM_FACTOR = 1.5;
  /** A region is magnified at most this much at first, and fills at most this share of its pane. */
  const REGION_ZOOM = 4;
  const REGION_SHARE = 0.7;

  /** @typedef {{x: number, y: number}} Spot A place in the pictures, in fractions of their size. */

  /** @param {string} name */
  const part = (name) => /** @type {HTMLElement} */ (document.getElementById(`viewer-${name}`));
  const dialog = /** @type {HTMLDialogElement} */ (document.getElementById("viewer"));
  const panes = /** @type {HTMLElement[]} */ ([...dialog.querySelectorAll(".viewer-pane")]);
  const canvases = /** @type {HTMLElement[]} */ ([...dialog.querySelectorAll(".viewer-canvas")]);
  const captions = [...dialog.querySelectorAll("figcaption")];
  const slider = /** @type {HTMLInputElement} */ (dialog.querySelector('input[type="range"]'));
  /** The pane that every mode shows. */
  const mainPane = panes[1];

  let size = { width: 1, height: 1 };
  let zoom = 1;
  /** @type {string[]} */
  let names = [];
  /** @type {(Spot & {width: number, height: number})[]} */
  let regions = [];
  let currentRegion = 0;

  /** @param {HTMLElement} container @param {Spot} [spot] Where the reader clicked. */
  async function open(container, spot) {
    const sides = /** @type {HTMLElement[]} */ ([...container.querySelectorAll("[data-side]")]);
    const images = await Promise.all(sides.map(loadImage));
    const hasRegions = container.dataset.compare === "regions";
    const marks = /** @type {HTMLElement[]} */ (hasRegions ? [...sides[1].querySelectorAll(".mark")] : []);
    names = sides.map((side) => side.dataset.side ?? "");
    regions = marks.map(regionOf);
    size = {
      width: Math.max(...images.map((image) => image.naturalWidth)),
      height: Math.max(...images.map((image) => image.naturalHeight)),
    };
    dialog.style.setProperty("--width", `${size.width}px`);
    dialog.style.setProperty("--height", `${size.height}px`);
    fillCanvas(canvases[0], [images[0]], marks);
    fillCanvas(canvases[1], images, marks);
    part("mix").querySelectorAll("span").forEach((label, index) => (label.textContent = names[index]));
    part("regions").hidden = regions.length === 0;
    applyMode();
    dialog.showModal();
    if (regions.length > 0) showRegion(spot ? nearestRegion(spot) : 0);
    else fit();
  }

  /** @param {HTMLElement} side */
  async function loadImage(side) {
    const image = new Image();
    image.src = side.querySelector("img")?.src ?? "";
    image.alt = side.dataset.side ?? "";
    await image.decode();
    image.style.setProperty("--natural-width", `${image.naturalWidth}px`);
    return image;
  }

  /** @param {HTMLElement} canvas @param {HTMLImageElement[]} images @param {HTMLElement[]} marks */
  function fillCanvas(canvas, images, marks) {
    const layers = document.createElement("div");
    layers.className = "viewer-layers";
    layers.append(...images.map((image) => image.cloneNode()));
    canvas.replaceChildren(layers, ...marks.map((mark) => mark.cloneNode()));
  }

  /** Returns a mark's centre and size. @param {HTMLElement} mark */
  function regionOf({ style }) {
    const width = parseFloat(style.width) / 100;
    const height = parseFloat(style.height) / 100;
    return { x: parseFloat(style.left) / 100 + width / 2, y: parseFloat(style.top) / 100 + height / 2, width, height };
  }

  /** @param {Spot} spot */
  function nearestRegion(spot) {
    const distances = regions.map((region) => {
      const across = Math.max(0, Math.abs(region.x - spot.x) - region.width / 2);
      const down = Math.max(0, Math.abs(region.y - spot.y) - region.height / 2);
      return Math.hypot(across, down);
    });
    return distances.indexOf(Math.min(...distances));
  }

  /** @param {number} index */
  function showRegion(index) {
    currentRegion = (index + regions.length) % regions.length;
    const region = regions[currentRegion];
    part("region").textContent = `Region ${currentRegion + 1} of ${regions.length}`;
    for (const canvas of canvases) {
      canvas.querySelectorAll(".mark").forEach((mark, index) => mark.classList.toggle("current", index === currentRegion));
    }
    zoomTo(Math.min(REGION_ZOOM, zoomThatFits(region) * REGION_SHARE), region);
  }

  /** @param {{width: number, height: number}} area In fractions of the pictures' size. */
  function zoomThatFits(area) {
    const across = mainPane.clientWidth / (area.width * size.width);
    const down = mainPane.clientHeight / (area.height * size.height);
    return Math.min(across, down);
  }

  function fit() {
    zoomTo(zoomThatFits({ width: 1, height: 1 }), { x: 0.5, y: 0.5 });
  }

  /** @returns {Spot} */
  function centre() {
    return {
      x: (mainPane.scrollLeft + mainPane.clientWidth / 2) / mainPane.scrollWidth,
      y: (mainPane.scrollTop + mainPane.clientHeight / 2) / mainPane.scrollHeight,
    };
  }

  /** @param {number} wanted @param {Spot} spot What to put in the middle of the panes. */
  function zoomTo(wanted, spot) {
    zoom = Math.min(MAX_ZOOM, Math.max(MIN_ZOOM, wanted));
    dialog.style.setProperty("--zoom", String(zoom));
    dialog.classList.toggle("magnified", zoom >= 2);
    part("zoom").textContent = `${Math.round(zoom * 100)}%`;
    for (const pane of panes) {
      pane.scrollLeft = spot.x * pane.scrollWidth - pane.clientWidth / 2;
      pane.scrollTop = spot.y * pane.scrollHeight - pane.clientHeight / 2;
    }
    applyMix();
  }

  function applyMode() {
    const mode = /** @type {HTMLInputElement} */ (dialog.querySelector("input:checked")).value;
    const [first, second] = names;
    dialog.dataset.mode = mode;
    captions[0].textContent = first;
    captions[1].textContent =
      {
        overlay: `${second} over ${first}`,
        swipe: `${first} on the left, ${second} on the right`,
        difference: "What is the same in both is black",
      }[mode] ?? second;
  }

  /** The swipe's divider moves across what is in view, so that it stays in reach at any zoom. */
  function applyMix() {
    const mix = Number(slider.value) / 100;
    const widthInView = Math.min(mainPane.clientWidth, size.width * zoom);
    dialog.style.setProperty("--mix", String(mix));
    dialog.style.setProperty("--divider", `${mainPane.scrollLeft + mix * widthInView}px`);
  }

  for (const pane of panes) {
    pane.addEventListener("scroll", () => {
      if (dialog.dataset.mode === "beside") {
        const other = pane === mainPane ? panes[0] : mainPane;
        other.scrollTo(pane.scrollLeft, pane.scrollTop);
      }
      applyMix();
    });
    pane.addEventListener("pointerdown", (event) => pane.setPointerCapture(event.pointerId));
    pane.addEventListener("pointermove", (event) => {
      const isDragged = event.pointerType === "mouse" && pane.hasPointerCapture(event.pointerId);
      if (isDragged) pane.scrollBy(-event.movementX, -event.movementY);
    });
  }

  dialog.querySelector(".segments")?.addEventListener("change", () => {
    const spot = centre();
    applyMode();
    zoomTo(zoom, spot);
  });
  slider.addEventListener("input", applyMix);
  part("previous").addEventListener("click", () => showRegion(currentRegion - 1));
  part("next").addEventListener("click", () => showRegion(currentRegion + 1));
  part("in").addEventListener("click", () => zoomTo(zoom * ZOOM_FACTOR, centre()));
  part("out").addEventListener("click", () => zoomTo(zoom / ZOOM_FACTOR, centre()));
  part("fit").addEventListener("click", fit);
  addEventListener("popstate", () => dialog.close());

  document.addEventListener("click", (event) => {
    const target = /** @type {Element} */ (event.target);
    const container = /** @type {HTMLElement | null} */ (target.closest("[data-compare]"));
    if (!container?.querySelector(".compare")) return;
    if (target.closest(".compare")) open(container);
    const picture = target.closest("a.picture");
    if (picture && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      const box = picture.getBoundingClientRect();
      open(container, { x: (event.clientX - box.left) / box.width, y: (event.clientY - box.top) / box.height });
    }
  });
})();

/**
 * Plants faults in the page. Listeners go on the elements at fault, so that the others stay wired as they were.
 * A fault that is triggered says so on the console, or else in a cookie. Neither changes the page or sends a request.
 * @param {Array<Record<"name" | "effect" | "css" | "page" | "text" | "event" | "value" | "other", string>>} plants
 */
(plants) => {
  /** @typedef {(typeof plants)[number]} Plant */
  /** @typedef {(plant: Plant, element: HTMLElement) => (() => void) | void} Effect May return what undoes it. */

  const PRESS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click"];
  const debug = console.debug.bind(console);
  const announce = (/** @type {Plant} */ plant) => debug(`planted fault: ${plant.name}`);
  /** A console message would count as the effect of a dead tap. The proxy gets the cookie with the next request. */
  const announceQuietly = (/** @type {Plant} */ plant) => {
    document.cookie = `planted-${encodeURIComponent(plant.name)}=1; Path=/`;
  };

  /** @type {(element: HTMLElement, types: string[], listener: (event: Event) => void) => () => void} */
  const listen = (element, types, listener) => {
    for (const type of types) element.addEventListener(type, listener, true);
    return () => types.forEach((type) => element.removeEventListener(type, listener, true));
  };

  /** Keeps the event from the app. A press still moves the focus, as it does on any control. */
  const swallow = (/** @type {Event} */ event) => {
    event.stopImmediatePropagation();
    if (event.type === "click") event.preventDefault();
  };

  /** @type {(element: HTMLElement, styles: Record<string, string>) => () => void} */
  const restyle = (element, styles) => {
    const before = Object.keys(styles).map((name) => [name, element.style.getPropertyValue(name)]);
    for (const [name, value] of Object.entries(styles)) element.style.setProperty(name, value, "important");
    return () => before.forEach(([name, value]) => element.style.setProperty(name, value));
  };

  /** @type {(plant: Plant, field: Element | null) => void} */
  const emptyField = (plant, field) => {
    if (!(field instanceof HTMLInputElement || field instanceof HTMLTextAreaElement) || !field.value) return;
    // React notices a new value only if it is set through the prototype.
    Reflect.set(Object.getPrototypeOf(field), "value", "", field);
    field.dispatchEvent(new Event("input", { bubbles: true }));
    announce(plant);
  };

  /** @type {Record<string, Effect>} */
  const EFFECTS = {
    throw: (plant, element) =>
      listen(element, plant.event === "click" ? PRESS : [plant.event], (event) => {
        swallow(event);
        if (event.type !== plant.event) return;
        announce(plant);
        throw new TypeError(plant.value);
      }),

    swallow: (plant, element) =>
      listen(element, PRESS, (event) => {
        swallow(event);
        if (event.type === "click") announceQuietly(plant);
      }),

    rewrite(plant, element) {
      const pattern = new RegExp(plant.text);
      const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
      while (walker.nextNode()) {
        const text = walker.currentNode.nodeValue ?? "";
        if (!pattern.test(text)) continue;
        walker.currentNode.nodeValue = text.replace(pattern, plant.value);
        announce(plant);
      }
    },

    // A framework would trip over children that were removed, so a style hides them.
    empty(plant, element) {
      const sheet = new CSSStyleSheet();
      sheet.replaceSync("[data-pane] { font-size: 0 !important } [data-pane] > * { display: none !important }");
      /** @type {Document | ShadowRoot} */ (element.getRootNode()).adoptedStyleSheets.push(sheet);
      element.toggleAttribute("data-pane", true);
      announce(plant);
      return () => element.removeAttribute("data-pane");
    },

    cover(plant, element) {
      const cover = document.createElement("div");
      cover.style.cssText = "position: absolute; position-anchor: --under; z-index: 9; background: #dde3ea";
      for (const side of ["top", "right", "bottom", "left"]) cover.style.setProperty(side, `calc(anchor(${side}) - 4px)`);
      element.style.setProperty("anchor-name", "--under");
      element.after(cover);
      announce(plant);
      return () => cover.remove();
    },

    clip(plant, element) {
      const parent = element.parentElement;
      if (!parent) return;
      const restoreParent = restyle(parent, { display: "block", overflow: "hidden" });
      const shift = parent.getBoundingClientRect().left - element.getBoundingClientRect().right + 6;
      const restoreElement = restyle(element, { position: "relative", left: `${shift}px` });
      announce(plant);
      return () => [restoreParent, restoreElement].forEach((restore) => restore());
    },

    trap(plant, element) {
      const holdEscape = (/** @type {KeyboardEvent} */ event) => {
        if (event.key === "Escape") swallow(event);
      };
      window.addEventListener("keydown", holdEscape, true);
      const stopListening = listen(element, PRESS, (event) => {
        if (event.target instanceof Element && event.target.closest(plant.other)) swallow(event);
      });
      announce(plant);
      return () => {
        window.removeEventListener("keydown", holdEscape, true);
        stopListening();
      };
    },

    forget(plant, element) {
      const forget = () => emptyField(plant, plant.other ? document.querySelector(plant.other) : element);
      return plant.event === "shown" ? forget() : listen(element, [plant.event], forget);
    },
  };

  /** @type {Array<Document | ShadowRoot>} */
  const roots = [];
  /** For each plant, the elements that it is in now, and how to take it out. */
  const planted = plants.map(() => /** @type {Map<HTMLElement, (() => void) | void>} */ (new Map()));

  const placesOf = (/** @type {Plant} */ plant) => {
    if (!new RegExp(plant.page).test(location.pathname + location.search)) return [];
    const elements = roots.flatMap((root) => /** @type {HTMLElement[]} */ ([...root.querySelectorAll(plant.css)]));
    const hasText = (/** @type {Element} */ it) => !plant.text || new RegExp(plant.text).test(it.textContent?.trim() ?? "");
    return elements.filter((it) => hasText(it) && (it.matches("[type=file]") || it.checkVisibility()));
  };

  const update = () => {
    if (document.readyState === "loading") return;
    plants.forEach((plant, index) => {
      const [places, known] = [placesOf(plant), planted[index]];
      for (const [element, undo] of known) {
        if (places.includes(element)) continue;
        known.delete(element);
        undo?.();
      }
      for (const element of places.filter((it) => !known.has(it))) known.set(element, EFFECTS[plant.effect](plant, element));
    });
  };

  const observer = new MutationObserver(update);
  const watch = (/** @type {Document | ShadowRoot} */ root) => {
    roots.push(root);
    observer.observe(root, { subtree: true, childList: true, characterData: true, attributes: true });
  };
  const attachShadow = Element.prototype.attachShadow;
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, options);
    watch(root);
    return root;
  };
  watch(document);
  document.addEventListener("DOMContentLoaded", update);
};

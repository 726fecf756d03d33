// Shows one step: loads its markup, and switches between its pictures and between its tabs.
const reportDetail = (() => {
  /** How long the previous step stays while the next one's pictures load, which keeps the page from flickering. */
  const PICTURE_TIMEOUT_MS = 300;

  /** @param {string} id */
  const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
  const tabs = [...byId("tabs").querySelectorAll("input")];
  /** The step that was asked for last. One that loads later is dropped. */
  let wantedName = "";
  /** The tab that the reader chose. Until they do, each step opens the one that says most. */
  let chosenTab = "";

  /** @param {string} name The step's data file, such as `step-3`. */
  async function show(name) {
    wantedName = name;
    const markup = document.createElement("div");
    try {
      // retap rendered this from step.html, and escaped every text in it.
      markup.innerHTML = /** @type {string} */ (await reportData.load(name));
    } catch (error) {
      markup.append(reportData.notice(error));
      markup.firstElementChild?.setAttribute("data-slot", "summary");
    }
    if (name !== wantedName) return;
    const [screens] = await Promise.all([reportElements.load(markup), picturesOf(markup)]);
    if (name !== wantedName) return;
    for (const slot of ["summary", "screens", "panels"]) {
      byId(slot).replaceChildren(markup.querySelector(`[data-slot="${slot}"]`) ?? "");
    }
    reportElements.use(screens);
    showCounts();
    openTab(chosenTab || mostTellingTab());
  }

  /** @param {Element} markup */
  function picturesOf(markup) {
    const images = /** @type {HTMLImageElement[]} */ ([...markup.querySelectorAll(".screens img")]);
    const timeout = new Promise((resolve) => setTimeout(resolve, PICTURE_TIMEOUT_MS));
    return Promise.race([Promise.allSettled(images.map((image) => image.decode())), timeout]);
  }

  function panels() {
    return /** @type {HTMLElement[]} */ ([...byId("panels").querySelectorAll("[data-tab]")]);
  }

  function showCounts() {
    for (const tab of tabs) {
      const panel = panels().find((candidate) => candidate.dataset.tab === tab.value);
      const count = /** @type {HTMLElement} */ (tab.nextElementSibling);
      count.textContent = panel?.dataset.count ?? "";
      count.classList.toggle("has-error", Boolean(panel?.querySelector(".has-error")));
    }
  }

  function mostTellingTab() {
    const withError = panels().find((panel) => panel.querySelector(".has-error"));
    const withContent = panels().find((panel) => panel.dataset.count !== "0");
    return (withError ?? withContent)?.dataset.tab ?? "elements";
  }

  /** @param {string} name */
  function openTab(name) {
    for (const tab of tabs) tab.checked = tab.value === name;
    for (const panel of panels()) panel.hidden = panel.dataset.tab !== name;
    byId("elements").hidden = name !== "elements";
    byId("element-filter").hidden = name !== "elements";
    reportElements.refresh();
  }

  for (const tab of tabs) {
    // The arrow keys fire this too, and so does a click on the tab that is already open.
    tab.addEventListener("click", () => {
      chosenTab = tab.value;
      openTab(chosenTab);
    });
  }

  byId("views").addEventListener("change", (event) => {
    byId("detail").dataset.view = /** @type {HTMLInputElement} */ (event.target).value;
    reportVideos.pause();
    reportElements.refresh();
  });

  return { show };
})();

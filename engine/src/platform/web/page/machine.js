// What a page takes from the machine that it runs on.

api.machine = () => {
  const context = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
  const widths = ["sans-serif", "serif", "monospace", "system-ui", "Arial", "Roboto"].map((family) => {
    context.font = `17px ${family}`;
    return context.measureText("Sphinx of black quartz, 0123").width;
  });
  return {
    timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    locale: navigator.language,
    fonts: widths.join(" "),
  };
};

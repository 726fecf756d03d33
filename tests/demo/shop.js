const COUPONS = { SPRING: { percent: 10 } };
const basket = JSON.parse(localStorage.getItem("basket") ?? "[]");
const byId = (id) => document.getElementById(id);

function showTotal(percentOff = 0) {
  const sum = basket.reduce((total, line) => total + line.price, 0);
  byId("total").textContent = `$${((sum * (100 - percentOff)) / 100).toFixed(2)}`;
}

for (const button of document.querySelectorAll("[data-plant]")) {
  button.addEventListener("click", () => {
    basket.push({ plant: button.dataset.plant, price: Number(button.dataset.price) });
    localStorage.setItem("basket", JSON.stringify(basket));
    byId("notice").textContent = `${button.dataset.plant} is in your basket.`;
  });
}

if (byId("lines")) {
  const lines = basket.map(({ plant, price }) => `${plant}, $${price}`);
  for (const line of lines.length ? lines : ["Nothing here yet."]) {
    byId("lines").append(Object.assign(document.createElement("li"), { textContent: line }));
  }
  showTotal();
}

byId("coupon")?.addEventListener("submit", (event) => {
  event.preventDefault();
  // Planted bug: an unknown code throws.
  showTotal(COUPONS[byId("code").value].percent);
});

byId("load-tips")?.addEventListener("click", async () => {
  // Planted bug: the server has no such file.
  const response = await fetch("api/tips.json");
  byId("tips").textContent = response.ok ? (await response.json()).tip : "Something went wrong.";
});

// What `retap look URL` does: open the page, then print its accessibility tree and save a screenshot.
import { flow } from "./harness.mjs";

await flow(async (page) => {
  await page.goto("/");
  console.log(await page.locator("body").ariaSnapshot());
  await page.screenshot({ path: "screenshot.png" });
});

// TiddlyWiki: write a tagged note, find it again after a reload, then delete it.
//  1. Open /.
//  2. Click "new tiddler".
//  3. Replace the title with Shopping list.
//  4. Type errands into "tag name".
//  5. Click "add".
//  6. Type Buy ''oat milk'' today into the text editor (it is inside an iframe).
//  7. Click "Confirm changes to this tiddler"; see "oat milk" in bold; wait until the server has saved it.
//  8. Reload the page.
//  9. Type oat milk into the search box.
// 10. Click the result "Shopping list"; see the tag "errands" on the note.
// 11. Click "Edit this tiddler" on that note.
// 12. Click "Delete this tiddler" and accept the confirmation; the note is gone.
import { flow } from "./harness.mjs";

await flow(async (page) => {
  /** @param {string} name @param {Pick<typeof page, "getByRole">} within */
  const button = (name, within = page) => within.getByRole("button", { name, exact: true });
  const note = page.locator('[data-tiddler-title="Shopping list"]');
  const draft = page.locator(".tc-tiddler-edit-frame");
  await page.goto("/");
  await button("new tiddler").click();
  await draft.locator("input.tc-titlebar").fill("Shopping list");
  await page.getByPlaceholder("tag name").fill("errands");
  await button("add", draft.locator(".tc-edit-tags")).click();
  await draft.frameLocator("iframe").getByRole("textbox").fill("Buy ''oat milk'' today");
  const saved = page.waitForResponse((reply) => reply.url().endsWith("/tiddlers/Shopping%20list") && reply.ok());
  await Promise.all([saved, button("Confirm changes to this tiddler").click()]);
  await note.locator("strong", { hasText: "oat milk" }).waitFor();
  await page.reload();
  await page.getByRole("searchbox").fill("oat milk");
  await page.locator(".tc-search-drop-down").getByRole("link", { name: "Shopping list", exact: true }).click();
  await note.getByText("errands").waitFor();
  await button("Edit this tiddler", note).click();
  page.once("dialog", (dialog) => dialog.accept());
  const editing = draft.and(page.locator('[data-tiddler-title*="Shopping list"]'));
  await button("Delete this tiddler", editing).click();
  await editing.waitFor({ state: "detached" });
  await note.waitFor({ state: "detached" });
});

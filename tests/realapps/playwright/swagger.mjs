// Swagger UI: list the books, create one, and list them again.
//  1. Open /.
//  2. Type books into the filter; the other groups go away.
//  3. Click "List books".
//  4. Click its "Try it out".
//  5. Click its "Execute"; see "books 3" in the response.
//  6. Click "Create books".
//  7. Click its "Try it out".
//  8. Replace the request body with {"name": "Dune", "quantity": 7}.
//  9. Click its "Execute"; see status 201.
// 10. Click "Execute" under "List books" again; see "Dune" in the response.
// 11. Click "Clear" under "List books"; the response is gone.
import { flow } from "./harness.mjs";

await flow(async (page) => {
  const list = page.locator("#operations-books-list_books");
  const create = page.locator("#operations-books-create_books");
  /** @param {typeof list} operation @param {string} name */
  const button = (operation, name) => operation.getByRole("button", { name });
  /** @param {typeof list} operation */
  const response = (operation) => operation.locator(".live-responses-table");
  await page.goto("/");
  await page.getByPlaceholder("Filter by tag").fill("books");
  await page.getByText("List authors").waitFor({ state: "detached" }); // the filter is applied after a delay
  await page.getByText("List books").click();
  await button(list, "Try it out").click();
  await button(list, "Execute").click();
  await response(list).getByText("books 3").waitFor();
  await page.getByText("Create books").click();
  await button(create, "Try it out").click();
  await create.locator("textarea").fill('{"name": "Dune", "quantity": 7}');
  await button(create, "Execute").click();
  await response(create).getByRole("cell", { name: "201", exact: true }).waitFor();
  await button(list, "Execute").click();
  await response(list).getByText("Dune").waitFor();
  await button(list, "Clear").click();
  await response(list).waitFor({ state: "detached" });
});

// Django admin: sign in, add a group after one mistake, then find and rename a user.
//  1. Open /admin/.
//  2. Type qa@example.test into Username.
//  3. Type correct-horse-42 into Password.
//  4. Click "Log in".
//  5. Click "Groups".
//  6. Click "Add group".
//  7. Click "Save" with the form empty; see "This field is required."
//  8. Type Reviewers into Name.
//  9. Click "Save"; see "was added successfully".
// 10. Click "Users".
// 11. Type user042 into the search box and press Enter; see "1 result".
// 12. Click "user042".
// 13. Type Ada into First name.
// 14. Click "Save"; see "was changed successfully", and Ada in the list.
// 15. Click "Log out"; see "Logged out".
import { flow } from "./harness.mjs";

await flow(async (page) => {
  /** @param {string} name */
  const link = (name) => page.getByRole("link", { name, exact: true });
  /** @param {string} name */
  const button = (name) => page.getByRole("button", { name, exact: true });
  await page.goto("/admin/");
  await page.getByLabel("Username").fill("qa@example.test");
  await page.getByLabel("Password:").fill("correct-horse-42");
  await button("Log in").click();
  await link("Groups").click();
  await link("Add group").click();
  await button("Save").click();
  await page.getByText("This field is required.").waitFor();
  await page.getByLabel("Name:").fill("Reviewers");
  await button("Save").click();
  await page.getByText("was added successfully").waitFor();
  await link("Users").click();
  await page.getByRole("heading", { name: "Select user to change" }).waitFor(); // Groups has a search box too
  await page.getByRole("textbox", { name: "Search" }).fill("user042");
  await page.keyboard.press("Enter");
  await page.getByText("1 result").waitFor();
  await link("user042").click();
  await page.getByLabel("First name").fill("Ada");
  await button("Save").click();
  await page.getByText("was changed successfully").waitFor();
  await page.getByRole("cell", { name: "Ada", exact: true }).waitFor();
  await button("Log out").click();
  await page.getByRole("heading", { name: "Logged out" }).waitFor();
});

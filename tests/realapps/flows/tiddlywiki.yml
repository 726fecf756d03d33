# The steps of ../playwright/tiddlywiki.mjs.
name: TiddlyWiki
url: http://127.0.0.1:8000/
steps:
  - tap: { role: button, label: new tiddler }
  - type: { field: { css: input.tc-titlebar }, value: Shopping list }
  - type: { field: tag name, value: errands }
  - tap: { role: button, label: add, within: { css: .tc-edit-tags } }
  - type: { field: { role: textbox, within: { css: .tc-tiddler-edit-frame iframe } }, value: "Buy ''oat milk'' today" }
  - tap: Confirm changes to this tiddler
  - assert_exists: { css: strong, text: oat milk, within: &note { css: '[data-tiddler-title="Shopping list"]' } }
  - assert_absent: { css: body.tc-dirty } # the server has saved it
  - reload: true
  - type: { field: { role: searchbox }, value: oat milk }
  - tap: { role: link, label: Shopping list, within: { css: .tc-search-drop-down } }
  - assert_exists: { text: errands, within: *note }
  - tap: { role: button, label: Edit this tiddler, within: *note }
  - tap: { role: button, label: Delete this tiddler, within: &draft { css: '.tc-tiddler-edit-frame[data-tiddler-title*="Shopping list"]' } }
  - assert_absent: *draft
  - assert_absent: *note

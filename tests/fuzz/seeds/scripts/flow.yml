name: Every step
url: http://app.test/shop?page=1#top
timeoutMs: 5000
continueOnFailure: true
secrets: [KEY]
vars: {PRODUCT: Fern, LINE: 1 x $PRODUCT, KEY: k-123456}
x-slow: &slow {timeoutMs: 9000}
setup:
  - request: {path: /seed, method: PUT, status: 201, headers: {x-key: $KEY}, body: {notes: 3, tags: [a, null]}}
steps:
  - login: {email: $TEST_EMAIL, password: $TEST_PASSWORD}
  - &save {tap: Save, <<: *slow}
  - *save
  - tap: {role: link, label: Edit, within: {css: footer}, index: 0, exact: true}
  - type: {field: {id: search}, value: $PRODUCT}
  - type: {focused: true, value: "007"}
  - select: {field: Size, value: Large}
  - press: {key: Control+a, target: Search, times: 2}
  - swipe: {direction: left, within: Shelf}
  - drag: {from: Fern, by: [10, -20]}
  - drag: {from: Fern, to: Basket}
  - long_press: {target: Fern, durationMs: 900}
  - tap_at: {x: 12, y: 34}
  - {action: hover, target: Help, optional: yes, dialog: dismiss}
  - open: /basket
  - back: true
  - launch: true
  - wait: 500
  - screenshot: basket
  - assert_text: {of: Total, contains: $LINE}
  - assert_url: /basket?a=1
  - assert_no_finding: js_exception
  - assert_ai: >
      The basket
      looks right
  - task: addToCart
    with: {product: Cactus}
    save: {line: SAVED}
  - assert_exists: $SAVED
teardown:
  - request: /reset

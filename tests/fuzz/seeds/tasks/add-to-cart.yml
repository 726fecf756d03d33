kind: task
version: 1
name: addToCart
inputs:
  product: {default: Fern}
  note: {required: false}
  count: 1
outputs:
  line: "{{count}} x {{product}}"
  chosen: {fromInput: product}
preconditions:
  - Shop
  - absent: Loading
postconditions:
  - {text: {of: Basket, contains: "{{product}}"}, timeoutMs: 100}
coverage: {sourcePaths: [src/cart]}
implementations:
  android:
    - tap: "add {{product}}"
  shared:
    steps:
      - task: signIn
        with: {password: $TEST_PASSWORD}
      - tap: "Buy {{product}}"
      - type: {field: Note, value: "{{note}}"}

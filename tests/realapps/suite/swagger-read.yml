name: Swagger UI reads an order
url: http://127.0.0.1:8000/
timeoutMs: 15000
steps:
  - tap: Read orders
  - tap: { role: button, label: Try it out, within: &operation { id: operations-orders-read_orders } }
  - type: { field: { role: textbox, within: *operation }, value: "2" }
  - tap: { role: button, label: Execute, within: *operation }
  - assert_text: { of: { css: .live-responses-table, within: *operation }, contains: orders 2 }

name: Buy a fern with a coupon
platform: web
steps:
  - tap: Add Boston fern
  - assert_exists: Boston fern is in your basket.
  - tap: Basket
  - type: {field: Coupon code, value: SPRING}
  - tap: Apply coupon
  - assert_exists: $21.60

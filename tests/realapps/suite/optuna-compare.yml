name: Optuna Dashboard compares studies
url: http://127.0.0.1:8000/dashboard
timeoutMs: 15000
steps:
  - tap: { role: link, label: Compare }
  - assert_url: /dashboard/compare-studies
  - tap: Return to the top page
  - assert_exists: { role: link, label: baseline tuned }

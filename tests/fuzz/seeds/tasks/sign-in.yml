kind: task
version: 1
name: signIn
inputs: {password: {secret: true}}
steps:
  - login: {email: a@example.test, password: "{{password}}"}

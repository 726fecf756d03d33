kind: scenario
url: /
vars: {TEXT: Hello}
actors:
  alice: {vars: {EMAIL: alice@example.test, PASSWORD: $ALICE_PASSWORD}}
  bob: {vars: {EMAIL: bob@example.test, PASSWORD: bobs-password}, url: /inbox}
steps:
  - {actor: alice, login: true}
  - actor: bob
    do: {task: signIn, with: {password: $PASSWORD}}
  - {actor: bob, assert_absent: $TEXT, timeoutMs: 10}

name: retap gate
description: Run a project's Flows, Scenarios and contracts, explore its app, and pass or fail the release.
branding: {icon: play-circle, color: green}

inputs:
  mode:
    description: >-
      `gate` does everything. `setup` only puts retap on PATH and readies a simulator, for a step of your own that runs
      `retap ci`. `publish` then uploads that step's evidence, comments, and gives its verdict.
    default: gate
  command:
    description: >-
      Your own test command, such as `npx playwright test`. The Action then runs it under `retap capture` in place of the
      gate, uploads what was recorded, and ends as the command did.
  keep: {description: "Which of that command's runs are uploaded: all or failed.", default: all}
  url: {description: "The web app's URL. Without it, retap builds and starts the project's app."}
  platform: {description: "web, android or ios, where the project has several."}
  target: {description: "Which of the project's apps, as in android:mobile/android/app."}
  web-target: {description: "Which of the project's web apps."}
  app-path: {description: An iOS .app to install.}
  bundle-id: {description: An iOS app that is installed.}
  simulator-device: {description: "The name or UDID of the iOS simulator. By default, the newest iPhone that Xcode can build for."}
  apk-path: {description: An Android APK to install.}
  android-app-id: {description: An Android app that is installed.}
  android-serial: {description: The Android device.}
  launch-args: {description: "Arguments for an iOS app, separated by spaces."}
  launch-env: {description: "Variables for an iOS app, as a JSON object."}
  project-dir: {description: "The project, in a monorepo.", default: .}
  target-key: {description: "The name that the target's baseline is filed under."}
  max-actions: {description: How many actions the exploration may take; 0 runs the suites alone., default: "40"}
  timeout: {description: How many seconds the exploration may take., default: "600"}
  flows: {description: "Globs, separated by spaces. By default, all of .retap/flows."}
  scenarios: {description: "Globs, separated by spaces. By default, all of .retap/scenarios."}
  contracts: {description: "Globs, separated by spaces. By default, all of .retap/contracts."}
  pr-selection: {description: Leave out the contracts that a pull request does not affect., default: "true"}
  baseline: {description: "A file of known findings. By default, the target's in .retap/baselines."}
  fail-on: {description: "any, medium, high, absolute, gate or new. By default, new if there is a baseline."}
  test-email: {description: The email address or user name to sign in with.}
  test-password: {description: Its password.}
  actor: {description: "In place of both: an actor in project.json."}
  jobs: {description: "How many scripts run at once. One, unless the project calls them independent."}
  retries: {description: How many more times a failed script is tried., default: "0"}
  shard: {description: "Run the part I/N. The job then passes if it could run, and a job with `merge` gives the verdict."}
  merge: {description: Judge what the shards of this workflow run uploaded., default: "false"}
  artifact-name: {description: The name of the uploaded evidence., default: retap-evidence}
  upload-response-bodies:
    description: >-
      Keep request and response bodies in the evidence, so that it can be replayed offline. `auto` keeps them in a
      private repository only.
    default: auto
  comment-on-pr: {description: Keep one comment with the report on the pull request., default: "true"}
  github-token:
    description: The token for that comment.
    default: ${{ github.token }}
  retap-path: {description: "A retap binary to use. By default, the Action takes its release, or else builds one and caches it."}

outputs:
  outcome:
    description: pass, fail, inconclusive or error.
    value: ${{ steps.verdict.outputs.outcome }}
  gate-failed:
    description: true unless the outcome is pass.
    value: ${{ steps.verdict.outputs.gate-failed }}
  evidence:
    description: The folder of the evidence.
    value: ${{ steps.prepare.outputs.evidence }}
  report:
    description: The path of the JSON report.
    value: ${{ steps.verdict.outputs.report }}
  junit:
    description: The path of the JUnit XML.
    value: ${{ steps.verdict.outputs.junit }}
  baseline-source:
    description: The baseline that was used, if any.
    value: ${{ steps.verdict.outputs.baseline-source }}
  pr-plan:
    description: The path of the list of selected scripts.
    value: ${{ steps.verdict.outputs.pr-plan }}

# Inputs reach a shell only through `env`, so nothing in them is ever run, except for `command`.
runs:
  using: composite
  steps:
    - id: source
      if: inputs.retap-path == '' && inputs.mode != 'publish'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/install" fetch'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
    # Each cache is saved straight after its build, since `actions/cache` saves only when the whole job has passed.
    - id: cached-retap
      if: steps.source.outputs.fingerprint != ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/retap-bin
        key: retap-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.fingerprint }}
    - if: steps.source.outputs.fingerprint != '' && steps.cached-retap.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/install" build'
    - if: steps.source.outputs.fingerprint != '' && steps.cached-retap.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/retap-bin
        key: retap-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.fingerprint }}

    - id: prepare
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/prepare"'
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_RETAP_PATH: ${{ inputs.retap-path }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_UPLOAD_RESPONSE_BODIES: ${{ inputs.upload-response-bodies }}
        IS_IOS: ${{ inputs.platform == 'ios' || inputs.app-path != '' || inputs.bundle-id != '' || inputs.simulator-device != '' }}
        IS_PRIVATE: ${{ github.event.repository.private }}

    - id: cached-agent
      if: steps.prepare.outputs.is-ios == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.agent-folder }}
        key: retap-webdriveragent-${{ runner.arch }}-${{ steps.prepare.outputs.agent-key }}
    - id: ios
      if: steps.prepare.outputs.is-ios == 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/ios"'
      env:
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_SIMULATOR_DEVICE: ${{ inputs.simulator-device }}
        RETAP: ${{ steps.prepare.outputs.retap }}
    - if: steps.prepare.outputs.is-ios == 'true' && steps.cached-agent.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.agent-folder }}
        key: retap-webdriveragent-${{ runner.arch }}-${{ steps.prepare.outputs.agent-key }}

    - if: inputs.mode == 'gate' && inputs.merge == 'true'
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ inputs.artifact-name }}-shard-*
        path: ${{ runner.temp }}/retap-shards
    - id: capture
      if: inputs.command != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/capture"'
      env:
        EVIDENCE: ${{ steps.prepare.outputs.evidence }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_KEEP: ${{ inputs.keep }}
        INPUT_PROJECT_DIR: ${{ inputs.project-dir }}
        KEEPS_BODIES: ${{ steps.prepare.outputs.keeps-bodies }}
        RETAP: ${{ steps.prepare.outputs.retap }}
    - if: inputs.mode == 'gate' && inputs.command == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/gate"'
      env:
        EVIDENCE: ${{ steps.prepare.outputs.evidence }}
        INPUT_ACTOR: ${{ inputs.actor }}
        INPUT_ANDROID_APP_ID: ${{ inputs.android-app-id }}
        INPUT_ANDROID_SERIAL: ${{ inputs.android-serial }}
        INPUT_APK_PATH: ${{ inputs.apk-path }}
        INPUT_APP_PATH: ${{ inputs.app-path }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_BUNDLE_ID: ${{ inputs.bundle-id }}
        INPUT_CONTRACTS: ${{ inputs.contracts }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_FLOWS: ${{ inputs.flows }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_LAUNCH_ARGS: ${{ inputs.launch-args }}
        INPUT_LAUNCH_ENV: ${{ inputs.launch-env }}
        INPUT_MAX_ACTIONS: ${{ inputs.max-actions }}
        INPUT_MERGE: ${{ inputs.merge }}
        INPUT_PLATFORM: ${{ inputs.platform }}
        INPUT_PROJECT_DIR: ${{ inputs.project-dir }}
        INPUT_PR_SELECTION: ${{ inputs.pr-selection }}
        INPUT_RETRIES: ${{ inputs.retries }}
        INPUT_SCENARIOS: ${{ inputs.scenarios }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_TARGET_KEY: ${{ inputs.target-key }}
        INPUT_TEST_EMAIL: ${{ inputs.test-email }}
        INPUT_TEST_PASSWORD: ${{ inputs.test-password }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
        INPUT_URL: ${{ inputs.url }}
        INPUT_WEB_TARGET: ${{ inputs.web-target }}
        KEEPS_BODIES: ${{ steps.prepare.outputs.keeps-bodies }}
        PR_BASE: ${{ github.event.pull_request.base.sha }}
        RETAP: ${{ steps.prepare.outputs.retap }}
        SIMULATOR: ${{ steps.ios.outputs.simulator }}

    - id: verdict
      if: inputs.mode != 'setup'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/verdict"'
      env:
        CAPTURE_CODE: ${{ steps.capture.outputs.exit-code }}
        CAPTURE_OUTCOME: ${{ steps.capture.outputs.outcome }}
        EVIDENCE: ${{ steps.prepare.outputs.evidence }}
        INPUT_ARTIFACT_NAME: ${{ inputs.artifact-name }}
        INPUT_SHARD: ${{ inputs.shard }}
    - if: inputs.mode != 'setup' && steps.verdict.outputs.outcome != 'error'
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.verdict.outputs.artifact }}
        path: ${{ steps.prepare.outputs.evidence }}
        overwrite: true
    - if: inputs.mode != 'setup' && inputs.comment-on-pr == 'true' && inputs.shard == '' && github.event.pull_request.number != ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action/comment"'
      env:
        ARTIFACT: ${{ steps.verdict.outputs.artifact }}
        EVIDENCE: ${{ steps.prepare.outputs.evidence }}
        GH_TOKEN: ${{ inputs.github-token }}
        PR_NUMBER: ${{ github.event.pull_request.number }}
    - if: inputs.mode != 'setup'
      shell: bash
      run: exit "$EXIT_CODE"
      env:
        EXIT_CODE: ${{ steps.verdict.outputs.exit-code }}

# Add to .gitlab-ci.yml, and set TRELLIS_RELEASES to the page of releases that you got trellis from.
trellis:
  image: buildpack-deps:bookworm # or any image with git, curl and the tools that your gates need
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: 0
  script:
    - curl -fsSLO "$TRELLIS_RELEASES/download/v0.2.0/install.sh" --output-dir /tmp
    - sh /tmp/install.sh --version 0.2.0 --to /usr/local/bin
    - git fetch origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - trellis verify --base FETCH_HEAD --accept-approvals --junit trellis.xml
  artifacts:
    when: always
    reports:
      junit: trellis.xml

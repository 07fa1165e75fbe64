# Add to .gitlab-ci.yml, and set TRELLIS_GIT_URL to where you got trellis from.
trellis:
  image: rust:1.95
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: 0
  script:
    - cargo install --locked --git "$TRELLIS_GIT_URL"
    - git fetch origin "$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
    - trellis verify --base FETCH_HEAD --strict --accept-approvals --junit trellis.xml
  artifacts:
    when: always
    reports:
      junit: trellis.xml

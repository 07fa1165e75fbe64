# Add to .gitlab-ci.yml, or `include` it, and set three variables: TRELLIS_RELEASES to the page of releases that you got
# trellis from, TRELLIS_VERSION to what `trellis --version` says, and GITLAB_TOKEN to a project's token with the role
# Developer and the scope `api`. Without that token there is no comment, and no review counts.

# This puts all your jobs into the merge request's pipeline. Without it, those that have no `rules` run in a pipeline of
# their own, which GitLab ignores when it decides whether to merge. If you have a `workflow` already, keep that.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - when: always

trellis:
  image: buildpack-deps:bookworm # or any image with git, curl and the tools that your gates need
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: 0
  cache:
    key: trellis-$CI_MERGE_REQUEST_IID
    paths: [.trellis-baselines]
    when: always
  script:
    - curl -fsSLO "$TRELLIS_RELEASES/download/v$TRELLIS_VERSION/install.sh" --output-dir /tmp
    - sh /tmp/install.sh --to /usr/local/bin
    - git fetch origin "+refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME:refs/trellis/base"
    # GitLab caches only what is in the checkout, and there the change could bring or write a baseline of its own.
    - test -z "$(git ls-files .trellis-baselines)"
    - mkdir -p .trellis-baselines && rm -rf ~/trellis-baselines && mv .trellis-baselines ~/trellis-baselines
    - trellis verify --base refs/trellis/base --comment --cache ~/trellis-baselines --junit trellis.xml
  after_script:
    - rm -rf .trellis-baselines && cp -r ~/trellis-baselines .trellis-baselines
  artifacts:
    when: always
    reports:
      junit: trellis.xml

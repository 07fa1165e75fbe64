# Copy to .github/workflows/trellis.yml, and make the job a required check.
name: trellis
on: pull_request
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # --base needs the base branch and the commit where the change forked from it
          persist-credentials: false
      # Set up your toolchain and install your dependencies here.
      - uses: OWNER/trellis@v0.2.0 # the repository that you got trellis from
      - name: Verify
        run: trellis verify --base "origin/$GITHUB_BASE_REF" --accept-approvals --junit trellis.xml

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
      - name: Install trellis
        env:
          TRELLIS_GIT_URL: ${{ vars.TRELLIS_GIT_URL }} # where you got trellis from
        run: cargo install --locked --git "$TRELLIS_GIT_URL"
      - name: Verify
        run: trellis verify --base "origin/$GITHUB_BASE_REF" --strict --accept-approvals --junit trellis.xml

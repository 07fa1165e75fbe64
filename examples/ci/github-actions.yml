# Copy to .github/workflows/trellis.yml, and make the job a required check.
name: trellis
on: [pull_request, merge_group]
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
      - uses: OWNER/trellis@vVERSION # the repository that you got trellis from, and what `trellis --version` says
      - name: Verify
        env:
          BASE: ${{ github.event.merge_group.base_sha || format('origin/{0}', github.base_ref) }}
        run: trellis verify --base "$BASE" --accept-approvals --junit trellis.xml

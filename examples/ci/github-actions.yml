# Copy to .github/workflows/trellis.yml, and make the job a required check.
name: trellis
on: [pull_request, merge_group]
permissions:
  contents: read
  issues: read
  pull-requests: write
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Set up your language and your package manager here. trellis installs the dependencies.
      - uses: OWNER/trellis@vVERSION # the repository that you got trellis from, and what `trellis --version` says

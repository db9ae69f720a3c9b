# A job that runs a script in the sandbox. Save it under .github/workflows/.
# Not yet tried on GitHub's own runners.
name: Confined script
on: pull_request

permissions:
  contents: read

jobs:
  confined:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false # the code can read .git

      - name: Install codecell
        env:
          CODECELL_REPOSITORY: ${{ vars.CODECELL_REPOSITORY }} # the URL to clone it from
        run: |
          git clone --depth 1 "$CODECELL_REPOSITORY" "$RUNNER_TEMP/codecell"
          make -C "$RUNNER_TEMP/codecell" -j"$(nproc)" deps all
          sudo make -C "$RUNNER_TEMP/codecell" install

      # Ubuntu 24.04 denies user namespaces to programs that have no AppArmor profile.
      - name: Let bubblewrap make a sandbox
        run: |
          codecell doctor --apparmor | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap
          codecell doctor

      # The step's status is the script's own, or 124 on a timeout.
      - name: Run the script
        run: codecell run -t 600 analysis.py

name: coimport
description: Run one coimport command, at the version of this action, with annotations and a job summary

inputs:
  args:
    description: The command and its arguments, quoted as for a POSIX shell, such as `check -r requirements.txt`
    required: true
  working-directory:
    description: Where to run it
    default: .

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
      with:
        python-version: "3.13"
        update-environment: false
    - if: runner.os != 'Windows'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: '"$PYTHON" "$GITHUB_ACTION_PATH/run.py"'
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        COIMPORT_ARGS: ${{ inputs.args }}
    - if: runner.os == 'Windows'
      shell: pwsh # Git Bash would put its own link.exe before MSVC's
      working-directory: ${{ inputs.working-directory }}
      run: '& $env:PYTHON "$env:GITHUB_ACTION_PATH/run.py"'
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        COIMPORT_ARGS: ${{ inputs.args }}

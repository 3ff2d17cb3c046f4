# The engine tests and `doctor --self-test`, on real SQL Server with its Agent.
name: SQL Server

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  # Each server lives for one job, and listens only on its runner.
  SA_PASSWORD: Throwaway-${{ github.run_id }}
  # The engine tests play Agent's part, so they run while it is stopped. Its procedures still need this option.
  ALLOW_AGENT_PROCEDURES: >-
    EXEC sp_configure 'show advanced options', 1; RECONFIGURE; EXEC sp_configure 'Agent XPs', 1; RECONFIGURE;
  # The profile has no account, so no mail leaves the runner.
  ADD_OPERATOR: >-
    EXEC msdb.dbo.sp_add_operator @name = 'Self-test', @email_address = 'dba@example.com';
    EXEC msdb.dbo.sysmail_add_profile_sp @profile_name = 'Self-test';

jobs:
  windows:
    name: Windows, SQL Server ${{ matrix.version }}
    runs-on: windows-2022
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        version: ["2016", "2022"]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade test takes the released version from git.
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: potatoqualitee/mssqlsuite@v1
        with:
          install: sqlengine
          version: ${{ matrix.version }}
          sa-password: ${{ env.SA_PASSWORD }}
      - run: choco install sqlserver-odbcdriver-18 --yes --no-progress
      - run: python -m pip install --editable ".[test]"

      - name: Stop Agent
        run: |
          Stop-Service SQLSERVERAGENT
          sqlcmd -b -E -Q $env:ALLOW_AGENT_PROCEDURES
      - name: Engine tests
        run: |
          $env:JOBGUARD_TEST_CONNECTION = "DRIVER={ODBC Driver 18 for SQL Server};SERVER=localhost;" +
            "UID=sa;PWD=$env:SA_PASSWORD;TrustServerCertificate=yes"
          pytest -m engine

      - name: Start Agent
        if: ${{ !cancelled() }}
        run: |
          Set-Service SQLSERVERAGENT -StartupType Manual
          Start-Service SQLSERVERAGENT
          sqlcmd -b -E -Q $env:ADD_OPERATOR
      - name: Install
        if: ${{ !cancelled() }}
        run: jobguard install --operator Self-test --allow-unsafe-paths
      - name: Self-test
        if: ${{ !cancelled() }}
        run: jobguard doctor --self-test --allow-unsafe-paths

  linux:
    name: Linux, ${{ matrix.tests }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        tests: [engine tests, self-test]
    services:
      sqlserver:
        image: mcr.microsoft.com/mssql/server:2022-latest
        env:
          ACCEPT_EULA: "Y"
          MSSQL_PID: Developer
          MSSQL_SA_PASSWORD: Throwaway-${{ github.run_id }}
          MSSQL_AGENT_ENABLED: ${{ matrix.tests == 'self-test' }}
        ports: ["127.0.0.1:1433:1433"]
        options: >-
          --health-cmd "/opt/mssql-tools18/bin/sqlcmd -C -U sa -P Throwaway-${{ github.run_id }} -Q 'SELECT 1'"
          --health-interval 5s --health-retries 30
    env:
      CONNECTION: >-
        DRIVER={ODBC Driver 18 for SQL Server};SERVER=127.0.0.1;UID=sa;PWD=Throwaway-${{ github.run_id }};TrustServerCertificate=yes
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the ODBC driver
        run: |
          curl --fail --silent --output /tmp/microsoft.deb \
            https://packages.microsoft.com/config/ubuntu/24.04/packages-microsoft-prod.deb
          sudo dpkg --install /tmp/microsoft.deb
          sudo apt-get update
          sudo ACCEPT_EULA=Y apt-get install --yes msodbcsql18 mssql-tools18
          echo /opt/mssql-tools18/bin >> "$GITHUB_PATH"
      - run: python -m pip install --editable ".[test]"

      - name: Engine tests
        if: matrix.tests == 'engine tests'
        run: |
          sqlcmd -b -C -S 127.0.0.1 -U sa -P "$SA_PASSWORD" -Q "$ALLOW_AGENT_PROCEDURES"
          JOBGUARD_TEST_CONNECTION=$CONNECTION pytest -m engine
      - name: Self-test
        if: matrix.tests == 'self-test'
        run: |
          sqlcmd -b -C -S 127.0.0.1 -U sa -P "$SA_PASSWORD" -Q "$ADD_OPERATOR"
          jobguard install --operator Self-test --allow-unsafe-paths --connection "$CONNECTION"
          jobguard doctor --self-test --allow-unsafe-paths --connection "$CONNECTION"

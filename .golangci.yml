version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilnesserr
    - revive
    - rowserrcheck
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Imports run one way: server, sql, replication, and last iceberg and staging, which do not know each other.
    depguard:
      rules:
        sql:
          files: ["${config-path}/sql/**"]
          deny:
            - pkg: serac/server
        replication:
          files: ["${config-path}/replication/**"]
          deny:
            - pkg: serac/server
            - pkg: serac/sql
        sources:
          files: ["${config-path}/replication/source/**"]
          deny:
            - pkg: serac/replication$
            - pkg: serac/replication/apply
            - pkg: serac/replication/destination
            - pkg: serac/replication/internal
            - pkg: serac/iceberg
            - pkg: serac/staging
        destinations:
          files: ["${config-path}/replication/destination/**", "!$test"]
          deny:
            - pkg: serac/replication$
            - pkg: serac/replication/apply
            - pkg: serac/replication/tablesync
            - pkg: serac/replication/internal
        # These know only the interfaces.
        apply:
          files: ["${config-path}/replication/apply/**", "${config-path}/replication/tablesync/**", "!$test"]
          deny:
            - pkg: serac/replication/source/postgres
            - pkg: serac/replication/source/mysql
            - pkg: serac/replication/destination/iceberg
            - pkg: serac/replication/destination/heap
        iceberg:
          files: ["${config-path}/iceberg/**"]
          deny:
            - pkg: serac/server
            - pkg: serac/sql
            - pkg: serac/replication
            - pkg: serac/staging
        staging:
          files: ["${config-path}/staging/**"]
          deny:
            - pkg: serac/server
            - pkg: serac/sql
            - pkg: serac/replication
            - pkg: serac/iceberg
        # Both take long to link, which would slow the tests of every package that imports them.
        engines:
          files: ["$all", "!${config-path}/sql/**", "!$test"]
          deny:
            - pkg: github.com/duckdb
            - pkg: github.com/pganalyze
    errcheck:
      # Closing these can fail only when nothing is left to lose.
      exclude-functions:
        - (io.Closer).Close
        - (net.Conn).Close
        - (net.Listener).Close
        - (*net.TCPListener).Close
        - (*database/sql.Rows).Close
        - (*os.File).Close
        - (*io.PipeReader).Close
        - (*gocloud.dev/blob.Reader).Close
    revive:
      rules:
        - name: context-as-argument
        - name: error-return
        - name: error-strings
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: redefines-builtin-id
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

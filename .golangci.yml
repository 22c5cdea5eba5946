version: "2"

run:
  tests: true
  build-tags: [disks, soak, postgres, namespaces, browser, install, java, torture]
  timeout: 10m

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, forbidigo, misspell, nolintlint, unconvert]

  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `(.+\.Close|fmt\.Fprint(f|ln)?)` is not checked'
      # Programs and tests may print and exit.
      - linters: [forbidigo]
        path: ^(bench|cmd|examples)/|_test\.go$

  settings:
    nolintlint:
      require-explanation: true
      require-specific: true

    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(print|println|fmt\.Print(f|ln)?|log\.Print(f|ln)?|os\.Std(out|err))$
          msg: a library does not print; use the Logger that it was given
        - pattern: ^(os\.Exit|log\.(Logger\.)?(Fatal|Panic)(f|ln)?)$
          msg: a library does not end the process; return an error

    # Imports run one way: front doors, broker, queue and store, engine.
    depguard:
      rules:
        client:
          files:
            - ${base-path}/jms/**
            - ${base-path}/mdb/**
            - ${base-path}/dmq/**
            - ${base-path}/internal/**
            - "!${base-path}/jms/jmstest/**" # its job is to start a broker
            - "!$test"
          deny:
            - {pkg: github.com/postbag/postbag/adapter, desc: a client does not link the broker}
            - {pkg: github.com/nats-io/nats-server, desc: a client does not link the server}
            - {pkg: github.com/spf13/viper, desc: only the adapter reads configuration}
        broker:
          files: ["${base-path}/adapter/internal/broker/**", "!$test"]
          deny:
            - {pkg: github.com/postbag/postbag/adapter/internal/natsdoor, desc: front doors call the broker}
            - {pkg: github.com/postbag/postbag/adapter/internal/console, desc: front doors call the broker}
            - {pkg: github.com/postbag/postbag/adapter/internal/javadoor, desc: front doors call the broker}
        queue:
          files: ["${base-path}/adapter/internal/queue/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: a queue is a state machine without I/O}
            - {pkg: github.com/postbag/postbag/adapter/internal/store, desc: a queue is a state machine without I/O}
            - {pkg: github.com/postbag/postbag/adapter/internal/broker, desc: the broker drives the queues}
        transfer:
          files: ["${base-path}/adapter/internal/transfer/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: sender and sequencer are state machines without I/O}
            - {pkg: github.com/postbag/postbag/adapter/internal/store, desc: sender and sequencer are state machines without I/O}
        network:
          files: ["${base-path}/adapter/internal/network/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: the map is a state machine without I/O}
            - {pkg: github.com/postbag/postbag/adapter/internal/store, desc: the map is a state machine without I/O}
        cluster:
          files: ["${base-path}/adapter/internal/ha/**", "${base-path}/adapter/internal/discovery/**", "!$test"]
          deny:
            - {pkg: github.com/postbag/postbag/adapter/internal/broker, desc: electing and discovering know nothing of messages}
        link:
          files: ["${base-path}/adapter/internal/link/**", "!$test"]
          deny:
            - {pkg: github.com/postbag/postbag/adapter/internal, desc: a link only carries packets}
        store:
          files: ["${base-path}/adapter/internal/store/**", "!$test"]
          deny:
            - {pkg: github.com/postbag/postbag/adapter/internal/queue, desc: only the broker knows both store and queues}
            - {pkg: github.com/postbag/postbag/adapter/internal/broker, desc: the broker drives the store}
        engine:
          files: ["${base-path}/adapter/internal/engine/**", "!$test"]
          deny:
            - {pkg: github.com/postbag/postbag/adapter/internal/queue, desc: the engine is the lowest layer}
            - {pkg: github.com/postbag/postbag/adapter/internal/store, desc: the engine is the lowest layer}
            - {pkg: github.com/postbag/postbag/adapter/internal/broker, desc: the engine is the lowest layer}

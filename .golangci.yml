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

    # Imports run one way: node, front ends, broker, queue and store, engine.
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
            - {pkg: github.com/postbag/postbag/adapter/internal/frontend, desc: front ends call the broker}
            - {pkg: github.com/postbag/postbag/adapter/internal/console, desc: front ends call the broker}
            - {pkg: github.com/postbag/postbag/adapter/internal/store/, desc: the broker is given a store.Opener}
            - {pkg: github.com/postbag/postbag/adapter/internal/deadletter, desc: the broker is given a FailureCounter}
            - {pkg: github.com/nats-io/nats.go, desc: the broker knows no NATS}
            - {pkg: github.com/nats-io/nats-server, desc: the broker knows no NATS}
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
        store-interface:
          files: ["${base-path}/adapter/internal/store/*.go", "${base-path}/adapter/internal/store/memory/**", "!$test"]
          deny:
            - {pkg: github.com/nats-io, desc: only store/jetstream knows NATS}
            - {pkg: os, desc: the interface and the memory store do no I/O}
            - {pkg: time, desc: the interface and the memory store read no clock}
        frontend:
          files: ["${base-path}/adapter/internal/frontend/**", "!$test"]
          deny:
            - {pkg: github.com/postbag/postbag/adapter/internal/node, desc: the node starts the front ends}
            - {pkg: github.com/postbag/postbag/adapter/internal/store, desc: a front end reaches messages through the broker}
            - {pkg: github.com/postbag/postbag/adapter/internal/engine, desc: the node gives a front end its connection}
        frontend-shared:
          files: ["${base-path}/adapter/internal/frontend/*.go", "!$test"]
          deny:
            - {pkg: github.com/postbag/postbag/internal/openwire, desc: what protocols share knows none of them}
            - {pkg: github.com/nats-io, desc: what protocols share knows none of them}
        adapter:
          files: ["${base-path}/adapter/*.go", "!$test"]
          deny:
            - {pkg: github.com/postbag/postbag/adapter/internal/store, desc: package node does the wiring}
            - {pkg: github.com/postbag/postbag/adapter/internal/engine, desc: package node does the wiring}
            - {pkg: github.com/postbag/postbag/adapter/internal/frontend, desc: package node does the wiring}
        engine:
          files: ["${base-path}/adapter/internal/engine/**", "!$test"]
          deny:
            - {pkg: github.com/postbag/postbag/adapter/internal/queue, desc: the engine is the lowest layer}
            - {pkg: github.com/postbag/postbag/adapter/internal/store, desc: the engine is the lowest layer}
            - {pkg: github.com/postbag/postbag/adapter/internal/broker, desc: the engine is the lowest layer}

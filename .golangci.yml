version: "2"

run:
  tests: true
  build-tags: [planted, disks, soak, postgres, namespaces, browser, install, java, torture]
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
      - linters: [forbidigo]
        text: from the Env
        path-except: ^adapter/internal/(core|routing|peers|channel|bridge|assembly|queue|keys|transfer|network)/
      # Programs and tests may print and exit.
      - linters: [forbidigo]
        path: ^(bench|cmd|examples|deploy/tools|integration/traffic)/|_test\.go$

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
        - pattern: ^(time\.(Now|Since|Until|Sleep|After|AfterFunc|NewTimer|NewTicker|Tick)|slog\.(Default|Logger|Debug|Info|Warn|Error|Log))$
          msg: the rules get the time and their timers from the Env, and log through the Step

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
        rules:
          files:
            - ${base-path}/adapter/internal/core/**
            - ${base-path}/adapter/internal/routing/**
            - ${base-path}/adapter/internal/peers/**
            - ${base-path}/adapter/internal/channel/**
            - ${base-path}/adapter/internal/bridge/**
            - ${base-path}/adapter/internal/assembly/**
            - ${base-path}/adapter/internal/queue/**
            - ${base-path}/adapter/internal/keys/**
            - ${base-path}/adapter/internal/transfer/**
            - ${base-path}/adapter/internal/network/**
            - "!$test"
          deny:
            - {pkg: github.com/nats-io, desc: the rules know no NATS}
            - {pkg: os, desc: the rules do no I/O}
            - {pkg: net$, desc: the rules do no I/O}
            - {pkg: context, desc: the rules never wait}
            - {pkg: sync$, desc: the rules take no lock}
            - {pkg: math/rand, desc: randomness comes from the Env}
            - {pkg: crypto/rand, desc: randomness comes from the Env}
            - {pkg: github.com/postbag/postbag/adapter/internal/store/, desc: the rules know only the store's interface}
            - {pkg: github.com/postbag/postbag/adapter/internal/broker, desc: the shell drives the rules}
        core:
          files: ["${base-path}/adapter/internal/core/**", "${base-path}/adapter/internal/routing/**", "!$test"]
          deny:
            - {pkg: sync, desc: the core runs on one thread}
            - {pkg: github.com/postbag/postbag/adapter/internal/peers, desc: the core reaches other brokers through its interfaces}
            - {pkg: github.com/postbag/postbag/adapter/internal/channel, desc: the core reaches other brokers through its interfaces}
            - {pkg: github.com/postbag/postbag/adapter/internal/bridge, desc: the core reaches other brokers through its interfaces}
        state-machines:
          files: ["${base-path}/adapter/internal/queue/**", "${base-path}/adapter/internal/keys/**", "${base-path}/adapter/internal/transfer/**", "${base-path}/adapter/internal/network/**", "${base-path}/adapter/internal/routing/**", "!$test"]
          deny:
            - {pkg: github.com/postbag/postbag/adapter/internal/store, desc: a state machine knows no store}
            - {pkg: github.com/postbag/postbag/adapter/internal/core, desc: the core drives the state machines}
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

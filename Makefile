GO ?= go
GOLANGCI_LINT ?= golangci-lint
# Most tests wait for a lease, a timeout or an election, so many more run at once than there are processors.
TESTFLAGS ?= -timeout 15m -parallel 8
SUITEFLAGS ?= -timeout 15m -parallel 6
FUZZTIME ?= 10s
SEED ?= 1
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
PROMTOOL ?= promtool
comma := ,

.PHONY: docs test test-race-integration test-race-packages test-large suites-binary test-disks test-postgres test-namespaces test-browser screenshots test-java test-xa test-stomp test-alerts test-install test-deploy test-upgrade fixtures binaries dist image torture torture-transfer torture-cluster simulate simulate-bugs soak bench bench-handlers bench-scale bench-console bench-transfer bench-cluster bench-database build lint fuzz

# These move tens of megabytes, make a thousand queues, run many processes or only compute, which costs several
# times as much with the race detector. make test runs them in a second pass, without it. Each word is the start of a test's name.
LARGE_TESTS := \
	TestABackupHasCounts TestABackupKeepsWhatIsSettled TestABackupRestoresIntoAReplicatedGroup \
	TestADamagedStoreRecovers TestALongScan TestAMalformedPacketClosesTheLink \
	TestAMessageKeepsEverythingAcrossATransfer TestAMessageStuckAtTheHead TestAnEmbeddedBrokersMetrics \
	TestAnInterruptedExport TestAnInterruptedImport TestARestoreCarriesOn TestATransactionPastItsLimit \
	TestC11_AGroupDoesNotStart TestC11_OneNodeOfAGroup TestC3_AMajorityThatRestarts TestC3_AMinorityNeverConfirms \
	TestC3_FiveNodes TestC3_NodesRestartOneByOne TestFormat1OpensWholeThough TestTheLargestMessage TestU4_ABusyStomp \
	TestTheTortureFindsAPlantedBug TestTortureOfFailoverOnASharedStore TestU9_AnUrgentOrSelectedMessage \
	TestB5_AGoClientThatTakesNothing TestB5_AJavaClientOnASlowLine TestB5_AJavaClientThatTakesNothing \
	TestBadInputIsRefusedByName TestIdleListenersDoNotPassALargeMessage TestWhatIsHeldForAPeerIsBounded \
	TestB3_AJavaSenderThat TestB3_AJavaConnectionWhose TestB4_ASlowSubscriberMissesNothing TestALargeStoreStarts TestPacksOutlast \
	TestRunbookOfAStuck TestRunbookOfAGrowing TestRunbookOfAFlood TestSimulation TestOneSeedGivesTheSameTrace
large = ^($(subst $() ,|,$(LARGE_TESTS)))
# Found and not listed, so that a test that moves to another package still runs.
large_packages = $(sort $(dir $(shell grep -rlE --include='*_test.go' '$(subst ^,^func ,$(large))' .)))

# The race detector needs cgo, a C compiler and a platform that it supports.
# The integration tests keep two processors busy. The large ones mostly wait, so the other packages run beside them.
test:
	@if [ "$$($(GO) env CGO_ENABLED)" != 1 ] || ! command -v "$$($(GO) env CC | cut -d' ' -f1)" >/dev/null; then \
		echo "Testing without the race detector: it needs cgo and a C compiler."; \
		set -x; CGO_ENABLED=0 $(GO) test $(TESTFLAGS) ./integration ./...; \
	elif ! $(GO) build -race runtime/race; then \
		echo "Testing without the race detector: it does not build on this machine."; \
		set -x; CGO_ENABLED=0 $(GO) test $(TESTFLAGS) ./integration ./...; \
	else \
		$(MAKE) --no-print-directory test-race-integration && $(MAKE) --no-print-directory --keep-going -j2 test-large test-race-packages; \
	fi

with_race = GORACE="atexit_sleep_ms=0 $$GORACE" $(GO) test -race $(TESTFLAGS) -skip '$(large)'

test-race-integration:
	$(with_race) ./integration

test-race-packages:
	$(with_race) $$($(GO) list ./... | grep -v '/integration$$')

test-large:
	CGO_ENABLED=0 $(GO) test $(TESTFLAGS) -run '$(large)' ./integration $(filter-out ./integration/,$(large_packages))

# $(call suite,TAG,PATTERN) runs the integration tests that need more than Go. To link them only once for
# several suites, set SUITES_BINARY to an absolute path, and make suites-binary first.
ifdef SUITES_BINARY
suite = cd integration && "$(SUITES_BINARY)" $(patsubst -%,-test.%,$(SUITEFLAGS) -skip '$(large)' -run '$(2)')
suite_on_database = cd integration && ../.ci/with-postgres --socket "$(SUITES_BINARY)" $(patsubst -%,-test.%,$(SUITEFLAGS) -run '$(2)') -database postgres://
else
suite = $(GO) test -tags $(1) $(SUITEFLAGS) -skip '$(large)' -run '$(2)' ./integration
suite_on_database = .ci/with-postgres --socket $(GO) test -count=1 -tags $(1) $(SUITEFLAGS) -run '$(2)' ./integration -database postgres://
endif

# The tests in these files of integration, as a pattern.
tests_in = ^($(subst $() ,|,$(shell sed -n 's/^func \(Test[A-Za-z0-9_]*\).*/\1/p' $(addprefix integration/,$(1)))))$$
database_tests = $(call tests_in,database_test.go database_setup_test.go format_database_test.go postgres_lease_test.go)

suites-binary:
	$(GO) test -c -o "$(SUITES_BINARY)" -tags disks,postgres,namespaces,browser,java ./integration

# Power cuts and full disks. They need Linux, root, loop devices, e2fsprogs and PostgreSQL's programs.
test-disks:
	$(call suite,disks$(comma)postgres,PowerCut|Disk)

# The database store and lease, mdb/sqltx and examples/shop. They start servers of their own, from PostgreSQL's programs and pgbouncer.
test-postgres:
	$(GO) test -tags postgres $(SUITEFLAGS) ./adapter/internal/store/postgres ./mdb/sqltx ./examples/shop ./examples/recipes
	$(call suite,postgres,TestC2|TestSQL|TestH._SQL|$(database_tests))
	$(call suite_on_database,postgres,TestConformance)

# Partitions and multicast, in network namespaces. They need Linux, root and iproute2.
test-namespaces:
	$(call suite,namespaces,Partition|Multicast)

# The console, in the chromium that is on PATH.
test-browser:
	$(call suite,browser,Browser)

# Pictures of every page of the console, wide and narrow, light and dark.
SCREENSHOTS ?= screenshots
screenshots:
	mkdir -p "$(SCREENSHOTS)"
	$(GO) test -count=1 -tags browser $(SUITEFLAGS) -run Browser ./integration -screenshots "$(abspath $(SCREENSHOTS))"

# ActiveMQ's own client and broker. It needs a JDK, and Debian's libactivemq-java, libspring-jms-java,
# libgeronimo-j2ee-connector-1.5-spec-java, libgeronimo-jta-1.2-spec-java, libbtm-java, libpostgresql-jdbc-java and postgresql.
test-java:
	$(call suite,java,TestJava)
	$(call suite_on_database,java,TestJava/SuiteOnPostbag)

# XA with Bitronix and PostgreSQL, through kills and failovers. It needs what test-java does.
test-xa:
	$(call suite,java$(comma)postgres,TestXA_)

# STOMP's real clients, on Postbag and on ActiveMQ. It needs what test-java does, Debian's python3-stomp and ruby-stomp, and npm.
# npm needs its registry, so this cannot share a binary that runs in a network namespace.
test-stomp:
	$(GO) test -count=1 -tags java $(SUITEFLAGS) -run TestStompLibraries ./integration

# Writes docs/reference from the code. make test fails while those pages are stale.
docs:
	$(GO) test -count=1 -run TestTheReferenceOf ./cmd/postbag ./adapter ./integration -update-reference

test-alerts:
	$(PROMTOOL) test rules deploy/alerts_test.yml

# The README's ways to install what is committed. It needs git and the module proxy, so it cannot share a binary that runs in a network namespace.
test-install:
	$(GO) test -tags install $(SUITEFLAGS) -run '^TestInstall' ./integration

# The image, the Debian package and the Kubernetes manifests. They need Linux, root, git, dpkg, iproute2 and PostgreSQL's programs.
test-deploy:
	$(GO) -C $(TOOLS) test ./...
	$(GO) test -count=1 -tags install $(SUITEFLAGS) -run '^TestDeploy' ./integration

# From the first release, which it builds from git's history. It needs Linux and PostgreSQL's programs.
test-upgrade:
	$(GO) test -count=1 -tags install $(SUITEFLAGS) -run '^TestUpgrade' ./integration

# The stored files of a format that is not yet released, such as FORMAT=format2. It needs PostgreSQL's programs.
fixtures:
	$(GO) test -count=1 -tags postgres $(SUITEFLAGS) -run EveryReleasedFormat ./integration -format.write $(or $(FORMAT),$(error set FORMAT))

# 50 failovers in each mode and in a ring, 30 power cuts for all replicas, and 20 kills and 5 promotions of PostgreSQL.
# It needs what the three suites of its tags do.
torture-cluster:
	$(GO) test -count=1 -v -timeout 2h -tags torture,postgres,namespaces,disks -run 'TortureOfFailover|TortureOfARing|TortureOfReplicatedStorage' ./integration \
		-torture.failovers 50 -torture.cuts 30 -torture.database-kills 20 -torture.promotions 5 -torture.seed $(SEED)

# 500 kills, 30 power cuts, 300 full disks and a restore under load. It needs what test-disks does. Set SEED for another schedule.
torture:
	$(GO) test -count=1 -v -timeout 2h -tags torture,disks -run 'TortureByPowerCuts|TortureByFullDisks|TortureAcrossABackup' ./integration \
		-torture.kills 500 -torture.cuts 30 -torture.fills 300 -torture.seed $(SEED)

torture-transfer:
	$(GO) test -count=1 -v -timeout 1h -tags torture -run TortureOfTransfer ./integration \
		-torture.kills 50 -torture.messages 100000 -torture.seed $(SEED)

# The rules under seeded faults, with no engine. A failure prints its seed; TRACE names a file for all that happens in it.
CRASHES ?= 100000
simulate:
	$(GO) test -count=1 -v -timeout 1h -run 'TestSimulation|SameTrace' ./adapter/internal/simulation \
		-simulate.seed $(SEED) -simulate.crashes $(CRASHES) -simulate.trace '$(abspath $(TRACE))'

simulate-bugs:
	$(GO) test -count=1 -v -timeout 1h -tags planted -run CatchesEachPlantedBug ./adapter/internal/simulation

soak:
	$(GO) test -count=1 -v -timeout 30m -tags soak -run Soak ./integration

# Against ActiveMQ, which the harness installs from Debian with a JDK.
# With BENCHFLAGS it runs only the comparison.
bench: build $(if $(BENCHFLAGS),,bench-handlers)
	$(GO) run ./bench/compare $(BENCHFLAGS)

bench-handlers: build
	for workload in requests keys; do bin/postbag bench --workload $$workload || exit; done
	.ci/with-postgres bin/postbag bench --workload inserts --dsn postgres://

# Each of these runs at a tenth of its size and in full, which shows whether the cost grows faster than the work.
SHAPES ?= correlate:200000 callers:10000 fanout:3000 fanout-commit:2000 queues:10000 outage:200000 priorities:300000 \
	expiry:300000 broadcast:50 transaction:248 sparse:200000 restart:1000000 purge:1000000 scrape:10000 wildcards:10000
bench-scale: build
	for workload in idle deep stuck many; do bin/postbag bench --workload $$workload || exit; done
	for shape in $(SHAPES); do \
		for part in 10 1; do bin/postbag bench --workload $${shape%:*} --messages $$(($${shape#*:} / part)) || exit; done; \
	done
	bin/postbag bench --workload restart --messages 1000000 --size 100
	bin/postbag bench --workload restart --messages 10000000 --size 100
	bin/postbag bench --workload capped

# Each page of the console, with 1,000 queues and 100,000 dead messages. It fails if one takes over a second.
bench-console:
	$(GO) test -run '^$$' -bench Console -benchtime 5x ./integration

bench-transfer: build
	for rtt in 0s 50ms; do bin/postbag bench --workload transfer --transport tcp --rtt $$rtt || exit; done

bench-cluster: build
	for mode in shared_store replicated; do bin/postbag bench --workload failover --ha $$mode || exit; done
	bin/postbag bench --workload send --producers 16 --ha replicated --warmup 2
	for rtt in 0s 50ms; do bin/postbag bench --workload forward --transport tcp --rtt $$rtt || exit; done

on_database = .ci/with-postgres bin/postbag bench --ha database --dsn postgres://
bench-database: build
	for depth in 10000 1000000; do $(on_database) --workload failover --messages $$depth || exit; done
	$(on_database) --workload endure --producers 64 --consumers 4
	$(on_database) --workload endure --producers 8 --consumers 4 --hold 5m

build:
	CGO_ENABLED=0 $(GO) build -trimpath -o bin/postbag ./cmd/postbag

DIST ?= dist
# The packaging tools and Kubernetes' types are in a module of their own, which no user of the library downloads.
TOOLS := deploy/tools

binaries:
	@set -e; mkdir -p "$(DIST)"; \
	for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; file="$(DIST)/postbag-$$os-$$arch"; \
		if [ $$os = windows ]; then file=$$file.exe; fi; \
		echo "$$file"; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch $(GO) build -buildvcs=auto -trimpath -ldflags '-s -w' -o "$$file" ./cmd/postbag; \
	done

linux_platforms = $(filter linux/%,$(PLATFORMS))
# The tools run in their own directory, so these paths start at the shell variable dist.
linux_binaries = $(foreach platform,$(linux_platforms),"$$dist/postbag-$(subst /,-,$(platform))")

dist: binaries
	dist=$$(cd "$(DIST)" && pwd); set -- $(linux_binaries); for binary; do $(GO) -C $(TOOLS) run ./deb "$$binary" || exit; done
	cp deploy/postbag.service deploy/alerts.yml deploy/dashboard.json "$(DIST)"
	cd "$(DIST)" && if command -v sha256sum >/dev/null; then sha256sum postbag-*; else shasum -a 256 postbag-*; fi >SHA256SUMS

# One OCI archive for all Linux platforms. It needs no container engine and no base image.
image:
	$(MAKE) --no-print-directory binaries PLATFORMS="$(linux_platforms)"
	dist=$$(cd "$(DIST)" && pwd); $(GO) -C $(TOOLS) run ./image "$$dist/postbag-image.tar" $(linux_binaries)

lint:
	$(GOLANGCI_LINT) run ./...
	cd $(TOOLS) && $(GOLANGCI_LINT) run ./...

# go test fuzzes one target of one package at a time.
fuzz:
	@set -e; packages=$$($(GO) list ./...); \
	for package in $$packages; do \
		listed=$$($(GO) test -list '^Fuzz' $$package); \
		for target in $$(echo "$$listed" | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			$(GO) test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$package; \
		done; \
	done

package accounts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/tollgate-rls/tollgate/internal/journal"
	"github.com/tollgate-rls/tollgate/test/rig"
)

const journalKey = "tg1:{accounts}:journal"

func raceChanges(t *testing.T, j journal.Journal) {
	const rounds = 15
	replicas := []*replica{start(t, j), start(t, j)}
	replicas[0].put("shared", `{"tier": "free"}`)
	var writers sync.WaitGroup
	var duplicates [2]int
	for n, r := range replicas {
		writers.Go(func() {
			for i := range rounds {
				_, fieldErr := r.tryPut("shared", [2]string{fmt.Sprintf(`{"billing_day": %d}`, i+2), `{"suspended": true}`}[n])
				_, ownErr := r.AddKey(t.Context(), "api", "shared", NewKey{})
				if err := errors.Join(fieldErr, ownErr); err != nil {
					t.Error(err)
				}
				if _, err := r.AddKey(t.Context(), "api", "shared", NewKey{Key: new(fmt.Sprint("a-key-that-is-contested-", i))}); err != nil {
					duplicates[n]++
				}
			}
		})
	}
	writers.Go(func() {
		if _, err := replicas[0].Import(t.Context(), "api", strings.NewReader(rig.NumberedAccounts("pro", batchSize)), ImportOptions{}); err != nil {
			t.Error(err)
		}
	})
	writers.Wait()
	for _, r := range append(replicas, newReplica(t, j)) {
		account, _ := r.sync().Account("api", "shared")
		keys, _ := r.Keys("api", "shared", Query{})
		if !account.Suspended || account.BillingDay != rounds+1 || keys.Total != 3*rounds || duplicates[0]+duplicates[1] != rounds {
			t.Errorf("got %+v with %d keys; refused %v as duplicates", account, keys.Total, duplicates)
		}
		r.expect(map[string]string{rig.NumberedKey(999): "customer-999/7"})
		if strings.Contains(r.log.String(), "WRITTEN BACK") {
			t.Errorf("false alarm: %s", &r.log)
		}
	}
}

func TestConcurrentChangesLoseNothing(t *testing.T) {
	onEachStore(t, raceChanges)
	t.Run("cluster", func(t *testing.T) { raceChanges(t, journal.NewRedis(rig.StartCluster(t).NewClient(), "prefix:")) })
}

func TestAReplicaThatMissedACompactionCatchesUp(t *testing.T) {
	onEachStore(t, func(t *testing.T, j journal.Journal) {
		writer := start(t, j)
		writer.put("acme", `{"tier": "free"}`)
		writer.addKey("acme", "first")
		laggard := start(t, j)
		writer.revoke("first")
		writer.addKey("acme", "second")
		rows := strings.ReplaceAll(rig.NumberedAccounts("pro", batchSize-1), ",key-", ",unused-")
		for round := 0; writer.head.Records <= 2*writer.state.tally.records+slack; round++ {
			text := strings.Replace(strings.ReplaceAll(rows, ",pro,", [2]string{",pro,", ",free,"}[round%2]), ",key\n", ",note\n", 1)
			_, err := writer.Import(t.Context(), "api", strings.NewReader(text), ImportOptions{Update: true})
			rig.Must(t, err)
		}
		writer.compact(t.Context())
		if head, _ := j.Head(t.Context()); head.Records != writer.state.tally.records {
			t.Errorf("the journal holds %d records for %d", head.Records, writer.state.tally.records)
		}
		laggard.sync().expect(map[string]string{"first": "unknown_key", "second": "acme/4"})
		if !slices.Equal(contents(laggard.state), contents(writer.state)) || strings.Contains(laggard.log.String(), "WRITTEN BACK") {
			t.Errorf("the replicas differ, or one wrote back: %s", &laggard.log)
		}
	})
}

func TestARedisThatLostChangesIsMendedByOneReplica(t *testing.T) {
	for _, loss := range []string{"empty", "older", "older and written to"} {
		t.Run(loss, func(t *testing.T) {
			server := rig.StartRedis(t)
			j := journal.NewRedis(server.Client, "")
			a := start(t, j)
			a.put("acme", `{"tier": "free"}`)
			a.addKey("acme", "leaked")
			a.putRange("10.0.0.0/8", "allow")
			older := server.Do("DUMP", journalKey)
			a.revoke("leaked")
			a.put("acme", `{"tier": "pro"}`)
			a.addKey("acme", "fresh")
			_, err := a.DeleteRange(t.Context(), "api", "10.0.0.0/8")
			rig.Must(t, err)
			b := start(t, j)

			want := map[string]string{"leaked": "unknown_key", "fresh": "acme/7", "10.0.0.1": "/100"}
			server.Do("FLUSHALL")
			if loss != "empty" {
				server.Do("RESTORE", journalKey, "0", older)
			}
			if loss == "older and written to" {
				unaware := start(t, j)
				_, err := unaware.ChangeKey(t.Context(), "api", idOf("leaked"), KeyChange{Set("2999-01-01")})
				rig.Must(t, err)
				for i := range 5 {
					want[fmt.Sprint("newer-", i)] = "acme/7"
					unaware.addKey("acme", fmt.Sprint("newer-", i))
				}
			}
			for _, r := range []*replica{a, b, newReplica(t, j)} {
				r.sync().expect(want)
			}
			if log := a.log.String() + b.log.String(); strings.Count(log, "level=ERROR msg=\"ACCOUNTS WERE LOST") != 1 {
				t.Errorf("want one write-back, got: %s", log)
			}
			if keys, ttl := server.Do("KEYS", "*"), server.Do("TTL", journalKey); keys != "["+journalKey+"]" || ttl != "-1" {
				t.Errorf("Redis holds %s, with a TTL of %s", keys, ttl)
			}
		})
	}
}

func TestALostReplyNeitherFailsNorRepeatsAChange(t *testing.T) {
	for _, retries := range []int{-1, 3} {
		proxy := rig.StartProxy(t, rig.StartRedis(t).Addr)
		client := redis.NewClient(&redis.Options{Addr: proxy.Addr, MaxRetries: retries})
		t.Cleanup(func() { _ = client.Close() })
		j := journal.NewRedis(client, "")
		r := start(t, j)
		r.put("acme", `{"tier": "free"}`)
		proxy.CutNextReply("key.create")
		r.addKey("acme", "secret")
		proxy.CutNextReply("swap")
		r.importCSV(rig.NumberedAccounts("pro", batchSize))

		fresh := start(t, j)
		fresh.expect(map[string]string{"secret": "acme/4", rig.NumberedKey(0): "customer-0/7"})
		if trail, _ := fresh.Audit("", "", Query{}); trail.Total != 3 || proxy.Cuts() != 2 {
			t.Errorf("%d events after %d cuts, want 3 after 2", trail.Total, proxy.Cuts())
		}
	}
}

func TestAChangeThatRedisRefusesFailsAndLeavesNoTrace(t *testing.T) {
	server := rig.StartRedis(t)
	r := start(t, journal.NewRedis(server.Client, ""))
	r.put("acme", `{"tier": "free"}`)
	r.addKey("acme", "secret")
	before := contents(r.state)
	for _, fault := range []func(){
		func() { server.Do("CONFIG", "SET", "maxmemory", "1") },
		func() { server.Do("CONFIG", "SET", "maxmemory", "0", "min-replicas-to-write", "1") },
		server.Kill,
	} {
		fault()
		_, err := r.tryPut("acme", `{"tier": "pro"}`)
		wantRefusal(t, err, Unavailable, "the change was not confirmed by Redis")
		_, err = r.Import(t.Context(), "api", strings.NewReader(rig.NumberedAccounts("pro", batchSize)), ImportOptions{})
		wantRefusal(t, err, Unavailable, "the change was not confirmed by Redis")
		r.expect(map[string]string{"secret": "acme/4"})
		if !slices.Equal(contents(r.state), before) {
			t.Fatal("a failed change is in memory")
		}
	}
}

func TestANewReplicaWaitsForAWriteBack(t *testing.T) {
	server := rig.StartRedis(t)
	j := journal.NewRedis(server.Client, "")
	newcomer := newReplica(t, j)
	err := j.Replace(t.Context(), journal.Head{}, func(func([]byte) bool) {
		if err := newcomer.Sync(t.Context()); !errors.Is(err, journal.ErrConflict) {
			t.Errorf("got %v, want a conflict", err)
		}
		newcomer.expect(map[string]string{"secret": "unavailable", "listed-key": "unavailable"})
	}, func() journal.Head { return journal.Head{Generation: 1} })
	rig.Must(t, err)
	newcomer.sync().expect(map[string]string{"secret": "unknown_key"})
}

func TestAnUnreadableJournalIsLeftAlone(t *testing.T) {
	server := rig.StartRedis(t)
	for want, items := range map[string][]string{
		"it has format 2": {"tollgate 2 anything"}, "it is damaged": {"other"}, "entry 1 is damaged": {"tollgate 1 0 1 1 ab", "not CBOR"},
	} {
		server.Do("FLUSHALL")
		server.Do(append([]string{"RPUSH", journalKey}, items...)...)
		r := newReplica(t, journal.NewRedis(server.Client, ""))
		_, err := r.tryPut("acme", `{"tier": "free"}`)
		if err == nil || !strings.Contains(err.Error(), want) || r.Loaded() || server.Do("LRANGE", journalKey, "0", "-1") != fmt.Sprint(items) {
			t.Errorf("got %v, want %q and no change", err, want)
		}
	}
}

func TestTheDataFileAppearsWithTheFirstChangeAndIsPrivate(t *testing.T) {
	file := newFile(t)
	r := start(t, file)
	if _, err := r.tryPut("acme", `{"tier": "none"}`); err == nil {
		t.Fatal("an unknown tier was accepted")
	}
	if _, err := os.Stat(file.Path); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("with nothing to store: %v", err)
	}
	r.importCSV(rig.NumberedAccounts("pro", batchSize))
	info, err := os.Stat(file.Path)
	if err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("got %v, %v", info, err)
	}
	for _, size := range []int64{40_000, 9_000, 100} {
		rig.Must(t, os.Truncate(file.Path, size))
		if cut := newReplica(t, file); cut.Sync(t.Context()) == nil || cut.Loaded() {
			t.Errorf("a file cut to %d bytes was loaded", size)
		}
	}
}

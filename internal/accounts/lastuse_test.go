package accounts_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/tollgate-rls/tollgate/pkg/clock"
	"github.com/tollgate-rls/tollgate/test/rig"
)

func (r *replica) expectLastUse(key, want string) {
	r.t.Helper()
	got := "never"
	if at := r.shownKey(key).LastUsedAt; !at.IsZero() {
		got = at.Format(time.DateTime)
	}
	if got != want {
		r.t.Errorf("%s was last used %s, want %s", key, got, want)
	}
}

func TestAKeysLastUseIsSharedWithoutAChange(t *testing.T) {
	onEachEngine(t, func(t *testing.T, e engine) {
		now := clock.NewManual(time.Date(2031, time.March, 1, 12, 30, 45, 0, time.UTC))
		a := startWithKey(t, e.newDatabase(t).on(now))
		b := a.another()
		changes, tag := a.count("tollgate_changes"), a.shownKey(ciKey).ETag

		a.LastUse.Note("api", idOf(ciKey), now.Now())
		a.LastUse.Note("api", idOf("listed-key"), now.Now().Add(-time.Hour))
		a.expectLastUse(ciKey, "2031-03-01 12:30:00")
		b.expectLastUse(ciKey, "never")
		rig.Must(t, a.LastUse.Save(t.Context()))
		b.expectLastUse(ciKey, "2031-03-01 12:30:00")
		b.expectLastUse("listed-key", "2031-03-01 11:30:00")

		// Neither a replica that writes late nor one whose clock runs fast hides a use.
		b.LastUse.Note("api", idOf(ciKey), now.Now().Add(-time.Hour))
		b.LastUse.Note("api", idOf("listed-key"), now.Now().AddDate(1, 0, 0))
		rig.Must(t, b.LastUse.Save(t.Context()))
		a.expectLastUse(ciKey, "2031-03-01 12:30:00")
		a.expectLastUse("listed-key", "2031-03-01 12:30:00")
		if a.count("tollgate_changes") != changes || a.shownKey(ciKey).ETag != tag {
			t.Error("a use made a change, or moved the key's tag")
		}

		restored := start(t, engine(sqlite).newDatabase(t).on(now))
		_, err := restored.tryRestore(a.export(), false)
		rig.Must(t, err)
		restored.expectLastUse(ciKey, "2031-03-01 12:30:00")
	})
}

func TestUsesThatCannotBeWrittenAreKeptUntilTheyCan(t *testing.T) {
	r := start(t, engine(sqlite).newDatabase(t))
	const keys = 2500
	for i := range keys {
		r.LastUse.Note(fmt.Sprint("domain", i%2), idOf(fmt.Sprint(i)), time.Now())
	}
	r.exec("ALTER TABLE tollgate_key_uses RENAME TO away")
	if r.LastUse.Save(t.Context()) == nil {
		t.Fatal("a write to no table succeeded")
	}
	r.exec("ALTER TABLE away RENAME TO tollgate_key_uses")
	rig.Must(t, r.LastUse.Save(t.Context()))
	if got := r.count("tollgate_key_uses"); got != keys {
		t.Errorf("%d uses were written, want %d", got, keys)
	}

	r.exec("DELETE FROM tollgate_key_uses")
	rig.Must(t, r.LastUse.Save(t.Context()))
	if got := r.count("tollgate_key_uses"); got != 0 {
		t.Errorf("%d uses were written twice", got)
	}
}

func TestAKeyWhoseUsesCannotBeReadDoesNotPassForUnused(t *testing.T) {
	r := startWithKey(t, engine(sqlite).newDatabase(t))
	if r.shownKey(ciKey).LastUseUnread {
		t.Error("the last use is unread although the database answers")
	}
	r.exec("ALTER TABLE tollgate_key_uses RENAME TO away")
	if !r.shownKey(ciKey).LastUseUnread {
		t.Error("nothing says that the last use could not be read")
	}
}

func TestAReplicaWritesItsUsesAsItStops(t *testing.T) {
	r := startWithKey(t, engine(sqlite).newDatabase(t))
	id, at := idOf(ciKey), time.Date(2020, time.May, 5, 5, 5, 5, 0, time.UTC)
	if allocations := testing.AllocsPerRun(100, func() { r.LastUse.Note("api", id, at) }); allocations != 0 {
		t.Errorf("noting a use takes %v allocations", allocations)
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	r.Run(stopped)
	r.another().expectLastUse(ciKey, "2020-05-05 05:05:00")
}

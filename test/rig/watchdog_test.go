package rig

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// The test runs itself again with $RIG_PANIC set. That run starts servers,
// prints where they are, and panics where no cleanup function follows.
func TestAPanicLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	if os.Getenv("RIG_PANIC") != "" {
		startServersAndPanic(t)
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "RIG_PANIC=1", "GOTMPDIR="+t.TempDir())
	output, _ := cmd.CombinedOutput()
	if !strings.Contains(string(output), "panic: on purpose") {
		t.Fatalf("the other run did not panic:\n%s", output)
	}

	var redis, hungRedis, postgres, dir string
	_, err := fmt.Sscan(string(output), &redis, &hungRedis, &postgres, &dir)
	Must(t, err)
	for _, addr := range []string{redis, hungRedis, postgres} {
		Eventually(t, "nothing listens at "+addr, func() bool { return !Accepts(addr)() })
	}
	Eventually(t, "the data of PostgreSQL is gone", func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err)
	})
}

func startServersAndPanic(t *testing.T) {
	redis, hungRedis, postgres := StartRedis(t), StartRedis(t), StartPostgres(t)
	hungRedis.Signal(syscall.SIGSTOP)
	fmt.Println(redis.Addr, hungRedis.Addr, postgres.Addr, postgres.process.Dir())
	go panic("on purpose")
	select {}
}

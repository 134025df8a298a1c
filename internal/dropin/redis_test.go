package dropin

import "testing"

func TestASocketsPathMayBeRelative(t *testing.T) {
	t.Chdir("/")
	for _, c := range []struct{ socketType, where, want string }{
		{"unix", "redis.sock", "unix:///redis.sock"},
		{"unix", "./run/redis.sock", "unix:///run/redis.sock"},
		{"unix", "redis:6379", "redis://redis:6379"},
		{"tcp", "redis", "redis://redis"},
	} {
		if got, err := redisURL([]string{c.where, "single", c.socketType, "", "", "false"}); got != c.want || err != nil {
			t.Errorf("%s over %s gives %q, %v; want %s", c.where, c.socketType, got, err, c.want)
		}
	}
}

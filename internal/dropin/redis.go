package dropin

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var hostAndMaybePort = regexp.MustCompile(`^([\w.-]+|\[[\w:.%]+\]|)(:\d+)?$`)

// redisURL puts all that is said of Redis into one URL. Its errors quote none
// of it, since a password may be anywhere.
func redisURL(from []string) (string, error) {
	where, mode, socketType := strings.TrimSpace(from[0]), strings.ToLower(strings.TrimSpace(from[1])), from[2]
	auth, sentinelAuth, useTLS := credentials(from[3]), credentials(from[4]), from[5] == "true"

	var u *url.URL
	var err error
	switch hosts := strings.Split(strings.ReplaceAll(where, " ", ""), ","); mode {
	case "sentinel":
		u, err = sentinels(hosts, auth)
		auth = sentinelAuth
	case "cluster":
		u, err = seeds(hosts, url.Values{}, "with REDIS_TYPE=cluster, REDIS_URL must look like host:port,host:port")
	default:
		u, err = single(where, strings.EqualFold(socketType, "unix"))
	}
	switch {
	case err != nil:
		return "", err
	case useTLS && u.Scheme == "unix":
		return "", errors.New("TLS to Redis needs a host and port, not a socket")
	case useTLS:
		u.Scheme = "rediss"
	}
	u.User = cmp.Or(auth, u.User)
	return u.String(), nil
}

// credentials reads a password, or user:password.
func credentials(auth string) *url.Userinfo {
	if user, password, hasUser := strings.Cut(auth, ":"); hasUser {
		return url.UserPassword(user, password)
	} else if auth != "" {
		return url.UserPassword("", auth)
	}
	return nil
}

func single(where string, socketByDefault bool) (*url.URL, error) {
	const form = "REDIS_URL must be host:port, the path of a socket, or redis://user:password@host:port/db"
	if !strings.Contains(where, "://") {
		// A host and port passes for one even where REDIS_SOCKET_TYPE was forgotten.
		if isPath := strings.HasPrefix(where, "/") || where != "" && !strings.ContainsAny(where, ":@"); isPath && socketByDefault {
			path, err := filepath.Abs(where)
			return &url.URL{Scheme: "unix", Path: path}, err
		}
		return seeds([]string{where}, url.Values{}, form)
	}
	u, err := url.Parse(where)
	if err != nil || strings.Contains(where, "#") {
		return nil, errors.New(form)
	}
	// That service's client takes these from the query too.
	query := u.Query()
	if query.Has("username") || query.Has("password") {
		password, _ := u.User.Password()
		u.User = url.UserPassword(cmp.Or(u.User.Username(), query.Get("username")), cmp.Or(password, query.Get("password")))
		query.Del("username")
		query.Del("password")
		u.RawQuery = query.Encode()
	}
	return u, nil
}

func sentinels(items []string, ofMaster *url.Userinfo) (*url.URL, error) {
	query := url.Values{"master_name": {items[0]}}
	if password, given := ofMaster.Password(); given {
		query.Set("username", ofMaster.Username())
		query.Set("password", password)
	}
	return seeds(items[1:], query, "with REDIS_TYPE=sentinel, REDIS_URL must look like master-name,host:port,host:port")
}

// seeds makes a URL of hosts, or fails with form.
func seeds(hosts []string, query url.Values, form string) (*url.URL, error) {
	if len(hosts) == 0 || slices.ContainsFunc(hosts, func(host string) bool { return host == "" || !hostAndMaybePort.MatchString(host) }) {
		return nil, errors.New(form)
	}
	query["addr"] = hosts[1:]
	return &url.URL{Scheme: "redis", Host: hosts[0], RawQuery: query.Encode()}, nil
}

package rig

import (
	"io"
	"net/http"
	"strings"
	"time"
)

// Response is an HTTP response, read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

var client = &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}

// Try makes a request. Headers come as names and values in turn.
func Try(method, url, body string, headers ...string) (Response, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return Response{}, err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return Response{response.StatusCode, response.Header, string(text)}, err
}

// Fetch is [Try] for a request that must get a response.
func Fetch(t T, method, url, body string, headers ...string) Response {
	t.Helper()
	response, err := Try(method, url, body, headers...)
	Must(t, err)
	return response
}

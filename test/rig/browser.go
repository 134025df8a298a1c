package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// Keys that [Browser.Press] takes, as WebDriver spells them.
const (
	Tab    = "\uE004"
	Enter  = "\uE007"
	Escape = "\uE00C"
	Left   = "\uE012"
	Home   = "\uE011"
)

// Browser is a headless Chromium, driven over WebDriver. Its methods find
// elements by XPath, and wait for them as a person would.
type Browser struct {
	t       T
	session string
}

// object is a command's JSON, whose shape differs for each.
type object = map[string]any

// StartBrowser starts the Chromium that chromedriver finds, or the one that $CHROMIUM names.
func StartBrowser(t T) *Browser {
	t.Helper()
	addr := FreeAddr(t)
	NewProcess(t, Tool(t, "chromedriver", "CHROMEDRIVER"), Accepts(addr), "--port="+Port(addr)).Start()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it will not start as root otherwise
	}
	options := object{"args": args}
	if path := os.Getenv("CHROMIUM"); path != "" {
		options["binary"] = path
	}
	b := &Browser{t: t, session: "http://" + addr + "/session"}
	b.session += "/" + command[struct{ SessionID string }](b, "", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": options, "goog:loggingPrefs": object{"browser": "ALL"},
	}}}).SessionID
	t.Cleanup(func() { _, _ = Try("DELETE", b.session, "") })
	return b
}

// For returns the same browser for a subtest, which its failures then end.
func (b *Browser) For(t T) *Browser { return &Browser{t: t, session: b.session} }

func try[Value any](b *Browser, path string, body object) (value Value, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return value, err
	}
	response, err := Try("POST", b.session+path, string(text))
	if err != nil {
		return value, err
	} else if response.Status != 200 {
		return value, fmt.Errorf("%s: %.300s", path, response.Body)
	}
	var answer struct{ Value Value }
	err = json.Unmarshal([]byte(response.Body), &answer)
	return answer.Value, err
}

func command[Value any](b *Browser, path string, body object) Value {
	b.t.Helper()
	value, err := try[Value](b, path, body)
	Must(b.t, err)
	return value
}

func (b *Browser) do(path string, body object) {
	b.t.Helper()
	command[json.RawMessage](b, path, body)
}

// Open goes to an address.
func (b *Browser) Open(url string) { b.do("/url", object{"url": url}) }

// Eval returns the value of a JavaScript expression, as text.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	return command[string](b, "/execute/sync", object{"script": "return String(" + expression + ")", "args": []string{}})
}

// act tries again while the element is missing, covered or being redrawn.
func (b *Browser) act(xpath string, action func(element string) error) {
	b.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		found, err := try[map[string]string](b, "/element", object{"using": "xpath", "value": xpath})
		for _, id := range found {
			err = action("/element/" + id)
		}
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up on %s: %v\nThe page says:\n%s\n%q", xpath, err, b.Eval("document.body.innerText"), b.Errors())
		}
	}
}

// See waits until an element is there.
func (b *Browser) See(xpath string) {
	b.t.Helper()
	b.act(xpath, func(string) error { return nil })
}

// Click clicks an element.
func (b *Browser) Click(xpath string) {
	b.t.Helper()
	b.act(xpath, func(element string) error {
		_, err := try[json.RawMessage](b, element+"/click", object{})
		return err
	})
}

// DoubleClick clicks twice at an element's place, whatever is there by the second time.
func (b *Browser) DoubleClick(xpath string) {
	b.t.Helper()
	b.act(xpath, func(element string) error {
		const elementKey = "element-6066-11e4-a52e-4f735466cecf" // fixed by the WebDriver standard
		move := object{"type": "pointerMove", "x": 0, "y": 0, "origin": object{elementKey: strings.TrimPrefix(element, "/element/")}}
		down, up := object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0}
		actions := []object{move, down, up, {"type": "pause", "duration": 150}, down, up}
		_, err := try[json.RawMessage](b, "/actions", object{"actions": []object{{"type": "pointer", "id": "mouse", "actions": actions}}})
		return err
	})
}

// Type replaces what a field holds.
func (b *Browser) Type(xpath, text string) {
	b.t.Helper()
	b.act(xpath, func(element string) error {
		_, clearErr := try[json.RawMessage](b, element+"/clear", object{})
		_, err := try[json.RawMessage](b, element+"/value", object{"text": text})
		return cmp.Or(clearErr, err)
	})
}

// Press sends keys to whatever has the focus.
func (b *Browser) Press(keys string) {
	b.t.Helper()
	var actions []object
	for _, key := range keys {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	b.do("/actions", object{"actions": []object{{"type": "key", "id": "keyboard", "actions": actions}}})
}

// Tap touches the middle of an element with a finger, and lifts it.
func (b *Browser) Tap(xpath string) {
	b.t.Helper()
	b.act(xpath, func(element string) error {
		origin := object{"element-6066-11e4-a52e-4f735466cecf": strings.TrimPrefix(element, "/element/")}
		_, err := try[json.RawMessage](b, "/actions", object{"actions": []object{{
			"type": "pointer", "id": "finger", "parameters": object{"pointerType": "touch"},
			"actions": []object{{"type": "pointerMove", "origin": origin, "x": 0, "y": 0}, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}},
		}}})
		return err
	})
}

// Emulate sets the size of the screen, and whether its user prefers "light" or "dark".
func (b *Browser) Emulate(width, height int, scheme string) {
	b.t.Helper()
	b.do("/goog/cdp/execute", object{"cmd": "Emulation.setDeviceMetricsOverride", "params": object{
		"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false,
	}})
	b.do("/goog/cdp/execute", object{"cmd": "Emulation.setEmulatedMedia", "params": object{
		"features": []object{{"name": "prefers-color-scheme", "value": scheme}},
	}})
}

// DownloadTo has the browser save its downloads in a folder.
func (b *Browser) DownloadTo(folder string) {
	b.t.Helper()
	b.do("/goog/cdp/execute", object{"cmd": "Browser.setDownloadBehavior", "params": object{"behavior": "allow", "downloadPath": folder}})
}

// Screenshot returns the screen as a PNG.
func (b *Browser) Screenshot() []byte {
	b.t.Helper()
	return command[struct{ Data []byte }](b, "/goog/cdp/execute", object{"cmd": "Page.captureScreenshot", "params": object{}}).Data
}

// Errors returns what the console has complained of since the last call, such
// as exceptions and breaches of the content security policy. Calls that the API
// refused or did not answer are left out.
func (b *Browser) Errors() (messages []string) {
	b.t.Helper()
	for _, entry := range command[[]struct{ Level, Source, Message string }](b, "/se/log", object{"type": "browser"}) {
		called := strings.Contains(entry.Message, "/api/v1/")
		if entry.Level == "SEVERE" && (entry.Source != "network" || !called) && !slices.Contains(messages, entry.Message) {
			messages = append(messages, entry.Message)
		}
	}
	return messages
}

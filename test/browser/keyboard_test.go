//go:build browser

package browser

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// The arrow keys that a select takes, as WebDriver spells them.
const (
	up   = "\uE013"
	down = "\uE015"
)

func TestTheKeyboardAloneWorksEveryKindOfControl(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	for _, domain := range []string{"api", "beta", "gamma"} {
		text := rig.Edit(t, paidPlans, "domain: api", "domain: "+domain)
		rig.Must(t, os.WriteFile(filepath.Join(folder, domain+".yaml"), []byte(text), 0o600))
	}
	s := startSession(t, folder)
	s.run("the narrow menu, and the choice of domain", menuTakesKeys)
	s.run("the tier editor", tierEditorTakesKeys)
	s.run("a select and a date field", moveIsPlannedByKeys)
	s.run("the dialog that shows a key once", secretIsCopiedByKeys)
	s.run("the focus outlives an account that is deleted elsewhere", focusOutlivesTheAccount)
	s.run("a revoked token leads from a dialog to the field for a new one", revokedTokenLeadsToSignIn)
}

// seeRingAround waits until an element has the focus, and wants a ring that stands clear of it.
func (o operator) seeRingAround(xpath string) {
	o.t.Helper()
	o.seeFocusOn(xpath)
	o.want(`["outlineStyle", "outlineOffset"].map((name) => getComputedStyle(document.activeElement)[name])`, "solid,2px")
}

func menuTakesKeys(s session) {
	s.Emulate(360, 700, "light")
	defer s.Emulate(1280, 900, "light")
	s.pressByKeyboard(`//nav/a[.="Tiers"]`)
	s.seeFocusOn(heading("Tiers"))
	s.tabTo(labelled("Domain"))
	for _, domain := range []string{"beta", "gamma"} {
		s.Press(down)
		s.See(`//main/p[strong="` + domain + `"]`)
		s.seeFocusOn(labelled("Domain"))
	}
}

func tierEditorTakesKeys(s session) {
	s.open("tiers?domain=beta", "Tiers")
	s.pressByKeyboard(button("Edit free"))
	s.seeFocusOn(labelled("Capacity"))
	s.Press(up + rig.Tab + "6" + rig.Tab + up + up)
	s.confirmByKeyboard("Save")
	s.See(`//p[.="101 at once, refills 6 per minute"]`)
	s.seeRingAround(button("Edit free"))
}

func moveIsPlannedByKeys(s session) {
	s.openNewAccount("mover")
	s.pressByKeyboard(button("Change tier"))
	s.Press(down)
	s.confirmByKeyboard("Change tier")
	s.See(`//header//span[.="team"]`)
	s.See(gauge(30, 30))

	s.pressByKeyboard(button("Edit planned move"))
	// The month and the day are alike, since their order depends on the browser's language.
	s.Press("metered" + rig.Tab + "03032999" + "0930A" + rig.Enter)
	s.See(fact("Planned move", "Moves to metered"))
	s.want(`new Date(document.querySelector(".facts time").dateTime) - new Date("2999-03-03T09:30")`, "0")
	s.seeRingAround(button("Edit planned move"))
}

func secretIsCopiedByKeys(s session) {
	s.openNewAccount("copier")
	s.pressByKeyboard(button("Issue key"))
	s.Press(rig.Enter)
	s.seeRingAround(button("Copy"))
	s.Press(" ")
	s.See(button("Copied"))
	if selected := s.Eval("getSelection()"); !strings.HasPrefix(selected, "tg_") {
		s.t.Errorf("%q is selected, want the key", selected)
	}
	s.Press(rig.Tab + " ")
	s.seeRingAround(checkbox("I have stored the key"))
	s.confirmByKeyboard("Done")
	s.See(text("No use recorded"))
	s.seeRingAround(button("Issue key"))
}

func focusOutlivesTheAccount(s session) {
	s.openNewAccount("doomed")
	s.tabTo(button("Edit billing day"))
	s.byAPI("DELETE", "api/accounts/doomed", "")
	s.See(text("No such account"))
	s.seeFocusOn("//main")
}

func revokedTokenLeadsToSignIn(s session) {
	var issued struct{ Token string }
	rig.Must(s.t, json.Unmarshal([]byte(s.replica.MustAdmin("POST", "/tokens", `{"name": "eve", "role": "support"}`)), &issued))
	s.open("ranges", "Allow & deny")
	s.pressByKeyboard(button("Sign out"))
	s.Press(issued.Token + rig.Enter)
	s.pressByKeyboard(button("Add range"))

	release := s.proxy.holdChanges(s.t)
	s.Press("192.0.2.1" + rig.Enter)
	s.See("//dialog" + text("Tollgate is slow to answer"))
	s.replica.MustAdmin("DELETE", "/tokens/eve", "")
	release()
	s.See(text("The change was not made"))
	s.seeNo("//dialog")
	s.See(text("The token is no longer accepted"))
	s.seeFocusOn(labelled("Token"))
}

//go:build browser

package browser

import (
	"fmt"
	"testing"

	"github.com/tollgate-rls/tollgate/test/rig"
)

// showChart puts a chart of a kind, with the data, in the place of the page. It is window.chart.
func (o operator) showChart(kind, data string) {
	o.t.Helper()
	o.Eval(fmt.Sprintf(`import("./js/chart/index.js").then((charts) => {
		window.chart = charts.%s({ label: %[1]q });
		const card = Object.assign(document.createElement("div"), { className: "card" });
		card.append(chart.element);
		document.getElementById("app").replaceChildren(card);
		chart.update(%s);
	})`, kind, data))
	o.See(fmt.Sprintf(`//*[starts-with(@aria-label, %q)]//*[local-name()="svg"]`, kind))
}

// texts is an expression for the text of each element that a selector finds.
func texts(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map((element) => element.textContent).join("|")`, selector)
}

func TestCharts(t *testing.T) {
	t.Parallel()
	replica := rig.StartTollgate(t)
	o := visit(t, "http://"+replica.AdminAddr+"/")
	o.See(heading("Sign in"))

	// The axes have round ticks.
	o.showChart("timeChart", `{ series: [{ name: "a" }], points: [{ at: 0, values: [1] }], from: 0, to: 60000 }`)
	o.want(texts(".time-tick"), "now|15 s|30 s|45 s|1 min")
	for highest, want := range map[string]string{
		"0": "0|0.2|0.4|0.6|0.8|1", "7": "0|2|4|6|8", "101": "0|50|100|150", "2400": "0|500|1K|1.5K|2K|2.5K", "3e12": "0|1T|2T|3T",
	} {
		o.Eval(`chart.update({ series: [{ name: "a" }], points: [{ at: 0, values: [` + highest + `] }], from: 0, to: 60000 })`)
		o.want(texts(".value-tick"), want)
	}

	// Days are stacked, and one with no point is zero.
	o.showChart("dayChart", `{ series: [{ name: "ci" }, { name: "<b>live</b>" }], from: "2030-01-01", to: "2030-01-04",
		points: [{ at: "2030-01-02", values: [30, 50] }, { at: "2030-01-03", values: [0, 7] }] }`)
	o.want(texts(".legend > span"), "ci|<b>live</b>")
	o.want(texts(".value-tick"), "0|20|40|60|80")
	o.want(`[...document.querySelectorAll(".bar")].map((bar) => Math.round(bar.height.baseVal.value * 80 / 208))`, "30,50,7")

	// A tap reads out a day, which stays after the finger has gone. So do the keys.
	o.Tap(`//*[@class="surface"]`)
	o.See(`//*[@class="cursor"][not(@hidden)][contains(., "Jan 2, 2030")][contains(., "Total: 80")]`)
	o.Press(rig.Home)
	o.See(`//*[@aria-live][.="Jan 1, 2030. ci: 0. <b>live</b>: 0. Total: 0"]`)
	o.Press(rig.Escape)
	o.See(`//*[@class="cursor"][@hidden]`)
	o.Press(rig.Tab + rig.Enter)
	o.See(`//details//tr[td[1]="Jan 2, 2030"][td[2]="30"][td[3]="50"][td[4]="80"]`)

	// Series past the last color are summed.
	o.Eval(`chart.update({ from: "2030-01-01", to: "2030-02-01", series: Array.from({ length: 12 }, (_, i) => ({ name: "key-" + i })),
		points: Array.from({ length: 20 }, (_, day) => ({ at: Date.UTC(2030, 0, day + 1), values: Array(12).fill(day + 1) })) })`)
	o.want(texts(".legend > span:last-child"), "5 others")
	o.See(`//details//tr[td[1]="Jan 2, 2030"][td[9]="10"][td[10]="24"]`)
	o.Tap(`//*[@class="surface"]`)
	o.photograph("day-chart")
}

package rig

import (
	"regexp"
	"strings"
)

var codeBlock = regexp.MustCompile("(?ms)^```(\\w*) ?([^\n]*)\n(.*?)^```$")

// Block is a fenced block of a page of the docs.
type Block struct {
	Language string
	// Note follows the language: a file name, or "docker" or "cluster" for a block that needs one.
	Note string
	Text string
}

// Blocks returns the blocks in Markdown text.
func Blocks(markdown string) (blocks []Block) {
	for _, found := range codeBlock.FindAllStringSubmatch(markdown, -1) {
		blocks = append(blocks, Block{found[1], found[2], found[3]})
	}
	return blocks
}

// Examples returns the text of the blocks under a "## " heading of a page in docs/.
func Examples(t T, page, heading string) (texts []string) {
	t.Helper()
	_, section, _ := strings.Cut(Read(t, Root("docs", page)), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range Blocks(section) {
		texts = append(texts, block.Text)
	}
	if len(texts) == 0 {
		t.Fatalf("%s has no example under %q", page, heading)
	}
	return texts
}

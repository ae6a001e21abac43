package backtest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestReadTrace(t *testing.T) {
	// The machine uses a core in week one, two in week two and three after that.
	lines := []string{strings.Join(columns, ",")}
	for i := range 2*2016 + 10 {
		lines = append(lines, fmt.Sprintf("a,%d,4000,%d,2048,1024", 1_700_000_000+300*i, 1000*(1+i/2016)))
	}
	plain := strings.Join(lines, "\n")
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(plain))
	_ = w.Close()

	for name, content := range map[string]string{
		"plain":              plain,
		"gzip":               zipped.String(),
		"from a spreadsheet": "\uFEFF" + strings.ReplaceAll(plain, "\n", "\r\n") + "\r\n,,,,,\r\n",
		"semicolons":         strings.ReplaceAll(plain, ",", ";\t"),
		"spaces, capitals":   strings.ReplaceAll(strings.ToUpper(plain), ",", " , "),
	} {
		t.Run(name, func(t *testing.T) {
			g, path := NewWithT(t), filepath.Join(t.TempDir(), "trace.csv.gz")
			g.Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
			machines, err := ReadTrace(path)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(machines).To(HaveLen(1))
			g.Expect(machines[0].First).To(And(HaveLen(2016), HaveEach(HaveField("Cores", 1.0))), "the fit has no sight of week two")
			g.Expect(machines[0].Second).To(And(HaveLen(2016), HaveEach(HaveField("Cores", 2.0))))
			g.Expect(ScoreOf(machines, []Size{{1.5, 1 << 30}}).String()).To(Equal("cores=1.5 above=100.00% gib=1.0 exceeded=0"))
		})
	}
}

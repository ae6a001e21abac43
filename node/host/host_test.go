package host

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestDropInsAreOrderedByNameAndHideLaterFolders(t *testing.T) {
	g, root := NewWithT(t), Root(t.TempDir())
	for _, name := range []string{"/etc/d/20.conf", "/etc/d/30.txt", "/lib/d/10.conf", "/lib/d/20.conf"} {
		g.Expect(root.WriteFile(name, nil, 0o644)).To(Succeed())
	}
	g.Expect(root.DropIns([]string{"/etc/d", "/run/d", "/lib/d"})).To(Equal([]string{"/lib/d/10.conf", "/etc/d/20.conf"}))
}

func TestADamagedRecordIsNotFoundButExists(t *testing.T) {
	g, root := NewWithT(t), Root(t.TempDir())
	record := NewRecord[map[string]string](root, "a.json")
	g.Expect(record.Exists()).To(BeFalse())

	g.Expect(root.WriteFile(BackupDir+"/a.json", []byte("{"), 0o600)).To(Succeed())
	_, found, err := record.Load()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(found).To(BeFalse())
	g.Expect(record.Exists()).To(BeTrue())

	// A folder in the record's place cannot be read, which is not the same as damage.
	g.Expect(root.WriteFile(StateDir+"/a.json/file", nil, 0o600)).To(Succeed())
	_, _, err = record.Load()
	g.Expect(err).To(MatchError(ContainSubstring("reading the agent's record")))
}

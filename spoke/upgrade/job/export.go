package job

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/hubward/hubward/charts"
	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/spoke/upgrade/attempt"
)

// ExportChart is the task that the new image runs. It hands its chart to the old one.
func ExportChart(ctx context.Context, env hook.Env) (string, error) {
	packed, err := packChart()
	if err != nil {
		return "", err
	}
	_, err = (&job{Env: env, id: os.Getenv(attempt.IDVariable)}).update(ctx, func(r *attempt.Record) {
		if r.Attempt.Phase == attempt.Preparing {
			r.Chart = packed
		}
	})
	if errors.Is(err, errOver) {
		return "The attempt is over.", nil
	}
	return "Stored the chart.", err
}

// packChart returns this program's spoke chart, as `helm package` would.
func packChart() ([]byte, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	err := fs.WalkDir(charts.FS, "spoke", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := charts.FS.ReadFile(path)
		if err != nil {
			return err
		}
		if err := archive.WriteHeader(&tar.Header{Name: path, Mode: 0o644, Size: int64(len(data))}); err != nil {
			return err
		}
		_, err = archive.Write(data)
		return err
	})
	err = errors.Join(err, archive.Close(), zipped.Close())
	return packed.Bytes(), err
}

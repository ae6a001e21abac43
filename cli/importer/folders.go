package importer

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/fleet"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// assignFleetFolders gives each fleet.yaml the files in and below its folder, as Fleet does. They are
// its values or its manifests, and must not reach other clusters in a bundle of plain objects.
func assignFleetFolders(in input, files []parsedFile) (findings []manifest.Finding) {
	owners := map[string]*manifest.Object{}
	for _, file := range files {
		if manifest.IsFleetFile(file.name) && len(file.objects) == 1 && file.objects[0].GroupVersionKind == manifest.FleetYAML {
			folder := filepath.Dir(file.name)
			owners[folder] = file.objects[0]
			owners[folder].Folder.ReadFile = in.readerOf(folder)
		}
	}
	for i := range files {
		file := &files[i]
		owner, relative := ownerOf(owners, file.name)
		if owner == nil || slices.Contains(file.objects, owner) || !in.Walked.Has(file.name) {
			continue
		}
		isValues := file.err != nil || slices.ContainsFunc(file.objects, func(o *manifest.Object) bool { return o.GroupVersionKind == manifest.FleetYAML })
		switch source := fleet.SourceOf(owner); {
		case source == fleet.Chart && !isValues:
		case source != fleet.Manifests || strings.HasPrefix(relative, "overlays/"):
			findings = append(findings, manifest.Finding{Level: manifest.Note, File: file.name, Message: "it belongs to " + owner.File + ", and counts only if that names it in valuesFiles"})
			file.objects, file.err = nil, nil
		default:
			for _, o := range file.objects {
				addManifest(owner, o)
			}
		}
	}
	return findings
}

func addManifest(owner, o *manifest.Object) {
	if bundles.RefuseEncrypted(o); !o.Failed() {
		owner.Folder.Manifests = append(owner.Folder.Manifests, &unstructured.Unstructured{Object: o.Content()})
		o.Dismiss("it is one of the manifests of %s, and goes where that goes", owner.File)
	}
}

// ownerOf returns the nearest fleet.yaml above a file, and the file's path from there.
func ownerOf(owners map[string]*manifest.Object, path string) (*manifest.Object, string) {
	for folder := filepath.Dir(path); ; folder = filepath.Dir(folder) {
		if relative, err := filepath.Rel(folder, path); owners[folder] != nil && err == nil && filepath.IsLocal(relative) {
			return owners[folder], filepath.ToSlash(relative)
		}
		if folder == filepath.Dir(folder) {
			return nil, ""
		}
	}
}

// readerOf reads nothing outside a folder, since what it reads is printed, and somebody else may have written the name.
func (in input) readerOf(folder string) func(name string) ([]byte, error) {
	if in.ReadFile == nil {
		return nil
	}
	return func(name string) ([]byte, error) {
		if !filepath.IsLocal(name) {
			return nil, errors.New("the file is outside the folder of the fleet.yaml")
		}
		root, err := filepath.Abs(folder)
		if err != nil {
			return nil, err
		}
		path, err := securejoin.SecureJoin(root, name)
		if err != nil {
			return nil, err
		}
		file, err := in.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("the file cannot be read (%w)", err)
		}
		return file.Data, nil
	}
}

package bundle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/hubward/hubward/cli/userfile"
	"github.com/hubward/hubward/internal/bundle"
)

// readObjects returns the objects of -f or -k.
func (c *creation) readObjects() (objects []*bundle.Object, err error) {
	if c.kustomize != "" {
		if objects, err = c.build(c.kustomize); err != nil {
			return nil, err
		}
	}
	for _, path := range c.files {
		files, err := c.readFiles(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			found, err := c.parse(file)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file.Name, err)
			}
			objects = append(objects, found...)
		}
	}
	switch {
	case len(objects) == 0:
		return nil, fmt.Errorf("there is no manifest in %s", cmp.Or(c.kustomize, strings.Join(c.files, ", ")))
	case len(objects) > bundle.MaxObjects:
		return nil, fmt.Errorf("there are %d objects, and a bundle can have %d; split them", len(objects), bundle.MaxObjects)
	}
	for _, obj := range objects {
		if err := c.fit(obj); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

// readFiles reads a file, or a folder's YAML and JSON files other than the hidden ones.
func (c *creation) readFiles(path string) (files []userfile.File, _ error) {
	if !userfile.IsFolder(path) {
		file, err := c.reader.Read(path)
		return []userfile.File{file}, err
	}
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		found, hidden := filepath.Join(path, name), strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return fmt.Errorf("reading the folder %s: %w", path, err)
		case name == ".", hidden && !entry.IsDir():
		case hidden:
			return fs.SkipDir
		case entry.IsDir() && !c.recursive:
			fmt.Fprintf(c.notes, "Skipping the folder %s; pass -R to read it.\n", found)
			return fs.SkipDir
		case entry.IsDir():
		case userfile.IsFolder(found):
			fmt.Fprintf(c.notes, "Skipping %s, which is a link to a folder; name it with -f to read it.\n", found)
		case slices.Contains(konfig.RecognizedKustomizationFileNames(), entry.Name()):
			return fmt.Errorf("%s is a Kustomization; pass its folder with -k", found)
		case slices.Contains(resource.FileExtensions, strings.ToLower(filepath.Ext(name))):
			file, err := c.reader.ReadRegular(found)
			files = append(files, file)
			return err
		}
		return nil
	})
	return files, err
}

func (c *creation) parse(file userfile.File) (objects []*bundle.Object, _ error) {
	documents, err := c.parser.Parse(file.Data)
	if err != nil {
		return nil, err
	}
	for i, document := range documents {
		// The last of two keys would win, and where a --- is missing, an object would be lost.
		if len(document.Repeats) > 0 {
			return nil, fmt.Errorf("document %d repeats the key %s; remove one, or put a line of --- between two objects", i+1, document.Repeats[0])
		}
		items, isList := document.Value.([]any)
		if !isList {
			items = []any{document.Value}
		}
		for _, item := range items {
			data, err := json.Marshal(item)
			if err != nil {
				return nil, err
			}
			found, err := bundle.Parse(data)
			if err != nil {
				return nil, fmt.Errorf("document %d: %w", i+1, err)
			}
			objects = append(objects, found...)
		}
	}
	return objects, nil
}

// clusterScoped are the usual built-in kinds that have no namespace. The cluster refuses the others.
var clusterScoped = sets.New(
	"Namespace", "PersistentVolume", "ClusterRole.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io",
	"CustomResourceDefinition.apiextensions.k8s.io", "StorageClass.storage.k8s.io", "PriorityClass.scheduling.k8s.io", "IngressClass.networking.k8s.io",
	"MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io",
)

// fit refuses an object that the policy could not deliver. A BundlePolicy's objects lose their
// namespace, so that they also fit one that is bought.
func (c *creation) fit(obj *bundle.Object) error {
	switch {
	case obj.GroupVersionKind().Group == "kustomize.config.k8s.io":
		return fmt.Errorf("%s is for Kustomize; pass its folder with -k", bundle.Describe(obj))
	case obj.GetName() == "":
		return fmt.Errorf("the %s %s… needs a metadata.name in place of its generateName", obj.GetKind(), obj.GetGenerateName())
	case c.namespace == "":
		return nil
	case cmp.Or(obj.GetNamespace(), c.namespace) != c.namespace, clusterScoped.Has(obj.GroupVersionKind().GroupKind().String()):
		return fmt.Errorf("%s is not in the namespace %s, and a BundlePolicy can touch nothing else; remove the object, or pass --target-namespace in place of --namespace", bundle.Describe(obj), c.namespace)
	}
	obj.SetNamespace("")
	return nil
}

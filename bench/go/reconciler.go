package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	itemIndex   = "item"
	inputSuffix = "-input"
)

var ourLabels = map[string]string{"app": "bench"}

type reconciler struct {
	client.Client
	stamp string
	work  string
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var item Item
	if err := r.Get(ctx, request.NamespacedName, &item); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.doWork(ctx, &item); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.writeStatus(ctx, &item)
}

func (r *reconciler) doWork(ctx context.Context, item *Item) error {
	switch r.work {
	case "children":
		data := map[string]string{"revision": strconv.FormatInt(item.Spec.Revision, 10)}
		if err := r.writeChild(ctx, item, "-a", nil, data); err != nil {
			return err
		}
		return r.writeChild(ctx, item, "-b", nil, data)
	case "small":
		if err := r.writeDeployment(ctx, item); err != nil {
			return err
		}
		return r.writeService(ctx, item)
	case "takeover":
		return r.writeDeployment(ctx, item)
	case "crowded":
		var input corev1.ConfigMap
		if err := r.Get(ctx, client.ObjectKey{Namespace: item.Namespace, Name: item.Name + inputSuffix}, &input); err != nil {
			return err
		}
		return r.writeChild(ctx, item, "-copy", ourLabels, input.Data)
	case "lists":
		var found corev1.ConfigMapList
		if err := r.List(ctx, &found, client.InNamespace(item.Namespace), client.MatchingFields{itemIndex: item.Name}); err != nil {
			return err
		}
		if len(found.Items) != 1 {
			return fmt.Errorf("listed %d ConfigMaps, and not one", len(found.Items))
		}
	}
	return nil
}

func (r *reconciler) writeChild(ctx context.Context, item *Item, suffix string, labels, data map[string]string) error {
	child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: item.Name + suffix, Namespace: item.Namespace}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, child, func() error {
		child.Labels, child.Data = labels, data
		return controllerutil.SetControllerReference(item, child, r.Scheme())
	})
	return err
}

// writeDeployment gives the Item that BENCH_SIDECAR names a second container, which kubewright's controller lacks.
func (r *reconciler) writeDeployment(ctx context.Context, item *Item) error {
	labels := map[string]string{"item": item.Name}
	containers := []corev1.Container{{Name: "app", Image: "localhost/app:1", Ports: []corev1.ContainerPort{{ContainerPort: 80}}}}
	if item.Name == os.Getenv("BENCH_SIDECAR") {
		containers = append(containers, corev1.Container{Name: "sidecar", Image: "localhost/sidecar:1"})
	}
	child := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: item.Name, Namespace: item.Namespace}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, child, func() error {
		child.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		child.Spec.Template.Labels = labels
		if len(child.Spec.Template.Spec.Containers) != len(containers) {
			child.Spec.Template.Spec.Containers = containers
		}
		return controllerutil.SetControllerReference(item, child, r.Scheme())
	})
	return err
}

func (r *reconciler) writeService(ctx context.Context, item *Item) error {
	child := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: item.Name, Namespace: item.Namespace}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, child, func() error {
		child.Spec.ClusterIP, child.Spec.Selector = "None", map[string]string{"item": item.Name}
		if len(child.Spec.Ports) != 1 {
			child.Spec.Ports = []corev1.ServicePort{{Port: 80}}
		}
		return controllerutil.SetControllerReference(item, child, r.Scheme())
	})
	return err
}

// writeStatus sends kubewright's merge patch: the version as a guard, and the fields that changed.
// It is built by hand, as client.MergeFrom would encode the whole object twice to find them.
func (r *reconciler) writeStatus(ctx context.Context, item *Item) error {
	var changed ItemStatus
	if item.Status.Stamp != r.stamp {
		changed.Stamp = r.stamp
	}
	if item.Status.Revision != item.Spec.Revision {
		changed.Revision = item.Spec.Revision
	}
	if changed == (ItemStatus{}) {
		return nil
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]string{"resourceVersion": item.ResourceVersion},
		"status":   changed,
	})
	if err != nil {
		return err
	}
	return r.Status().Patch(ctx, item, client.RawPatch(types.MergePatchType, patch))
}

func itemsOf(configMap client.Object) []string {
	if name, ok := configMap.GetLabels()["item"]; ok {
		return []string{name}
	}
	return nil
}

func readerByLabel(_ context.Context, configMap client.Object) []ctrl.Request {
	name, ok := configMap.GetLabels()["item"]
	return requestIf(ok, configMap.GetNamespace(), name)
}

func readerByName(_ context.Context, configMap client.Object) []ctrl.Request {
	name, ok := strings.CutSuffix(configMap.GetName(), inputSuffix)
	return requestIf(ok, configMap.GetNamespace(), name)
}

func requestIf(ok bool, namespace, name string) []ctrl.Request {
	if !ok {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}}
}

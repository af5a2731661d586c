import { startDjango } from "./django.ts";
import { djangoTask } from "./django-task.ts";
import { startGitea } from "./gitea.ts";
import { giteaTask } from "./gitea-task.ts";
import { startJupyterLab } from "./jupyterlab.ts";
import { jupyterLabTask } from "./jupyterlab-task.ts";
import { startMailpit } from "./mailpit.ts";
import { mailpitTask } from "./mailpit-task.ts";

/** `start()` gives a fresh instance, and `taskOn(instance)` its task, whose `outcome()` ends up equal to its `goal`. */
export const APPS = {
  django: { start: startDjango, taskOn: djangoTask },
  gitea: { start: startGitea, taskOn: giteaTask },
  jupyterlab: { start: startJupyterLab, taskOn: jupyterLabTask },
  mailpit: { start: startMailpit, taskOn: mailpitTask },
};

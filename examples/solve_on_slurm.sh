#!/usr/bin/env bash
# One exported job for each task of an array. For 40 folders from "dppt export":
#
#   sbatch --array=0-39 solve_on_slurm.sh assets/*/out
#
# Add --gpus=1 where the nodes have them.
#SBATCH --job-name=dppt
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=dppt-%A_%a.log
folders=("$@")
exec dppt solve --resume -- "${folders[SLURM_ARRAY_TASK_ID]}"

-- The first release cleared some fields that do change a training, such as a `resume` that names
-- another model's checkpoint. Those fields count now, but the ID that was stored for such a training
-- is still the ID of the training without the field. Its checkpoints would be handed to a request
-- that they do not answer. So they are withheld, until their owner confirms them.

ALTER TABLE result ADD withheld boolean NOT NULL DEFAULT false;

-- Whether what the rules took from a model's first registration shows such a field. This is a fact
-- about the first release and never changes, so it lives here. Imports of old exports use it too.
CREATE FUNCTION was_merged_by_format_1(model bytea) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    framework text;
    fields jsonb;
    config jsonb;
BEGIN
    -- jsonb cannot hold a NUL.
    SELECT rules, replace(taken, '\u0000', '\u0020')::jsonb INTO framework, fields
    FROM node WHERE id = model AND kind = 'model' AND rules <> 'default' AND taken IS NOT NULL;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    WHILE EXISTS (SELECT FROM profile WHERE name = framework) LOOP
        SELECT replace(document, '\u0000', '\u0020')::jsonb ->> 'extends' INTO framework
        FROM profile WHERE name = framework;
    END LOOP;

    -- A resume field that names a path.
    IF lower(fields ->> CASE framework
           WHEN 'transformers' THEN '/resume_from_checkpoint' WHEN 'lightning' THEN '/ckpt_path'
           WHEN 'timm' THEN '/resume' WHEN 'mmengine' THEN '/resume'
           WHEN 'torchtune' THEN '/resume_from_checkpoint' END)
       !~ ('^(|\[\]|[0-9]+|true|yes|on|false|no|off|none|null|auto|last|latest|best|hpc|\{checkpoint\})$'
           '|\$\{.*expid_checkpoint') THEN
        RETURN true;
    END IF;

    IF framework IN ('ultralytics', 'torchtitan') THEN
        SELECT replace(convert_from(preimage, 'UTF8'), '\u0000', '\u0020')::jsonb -> 'config' INTO config
        FROM node WHERE id = model;
    END IF;
    -- A field that chooses which weights are the result.
    RETURN CASE framework
        WHEN 'transformers' THEN fields ->> '/save_strategy' = 'best'
        WHEN 'lightning' THEN fields @? '$.* ? (@.class_path like_regex "ModelCheckpoint$" && @.init_args.monitor != null)'
        WHEN 'mmengine' THEN fields #>> '{/default_hooks/checkpoint, save_best}' NOT IN ('false', '', '[]')
        WHEN 'nanogpt' THEN lower(fields ->> '/always_save_checkpoint') IN ('false', '0')
        WHEN 'ultralytics' THEN lower(fields ->> '/save') IN ('false', '0')
            OR fields -> '/nms' = 'false' AND NOT fields ?| '{/int8, /end2end}' AND NOT config ? 'end2end'
        WHEN 'torchtitan' THEN config @? '$.checkpoint ? (@.load_step >= 0)' AND fields ?| '{/job/dump_folder, /checkpoint/folder}'
            OR fields -> '/checkpoint/last_save_model_only' = 'false' AND config @? '$.checkpoint.export_dtype'
        WHEN 'torchtune' THEN lower(fields ->> '/save_adapter_weights_only') IN ('true', '1')
            OR fields -> '/resume_from_checkpoint' = 'true' AND fields ->> '/checkpointer/recipe_checkpoint' <> ''
        END IS TRUE;
END $$;

UPDATE result SET withheld = true
WHERE subject IN (SELECT subject FROM (SELECT DISTINCT subject FROM result OFFSET 0) each
                  WHERE was_merged_by_format_1(subject));
